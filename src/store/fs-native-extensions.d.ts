declare module "fs-native-extensions" {
  const extensions: {
    tryLock(fd: number, options: { shared: boolean }): boolean;
    swapSync(a: string, b: string): void;
    unlock(fd: number): void;
  };
  export default extensions;
}
