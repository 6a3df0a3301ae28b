import { decode, hasPngSignature } from "fast-png";

/** A full-page screenshot of 2,000 by 50,000 pixels. */
const MOST_PIXELS = 100_000_000;
const HEADER_END = 24;

/** What is wrong with a PNG, if anything. */
export function faultOfPng(png: Buffer): string | undefined {
  if (!hasPngSignature(png) || png.length < HEADER_END) return "It is not a PNG.";
  const [width, height] = [png.readUInt32BE(16), png.readUInt32BE(20)];
  if (width === 0 || height === 0) return `It is ${width}×${height} pixels.`;
  if (width * height > MOST_PIXELS) return `At ${width}×${height} pixels it is too large to check.`;
  try {
    decode(png, { checkCrc: true });
    return undefined;
  } catch (error) {
    return `It is a broken PNG (${(error as Error).message}).`;
  }
}
