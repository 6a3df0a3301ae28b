// Preloaded into the daemon: it does a command's whole work, and is killed as it answers.
const { Socket } = require("node:net");

const { write } = Socket.prototype;
Socket.prototype.write = function (message, ...rest) {
  if (String(message).startsWith('{"kind":"answer"')) process.kill(process.pid, "SIGKILL");
  return write.call(this, message, ...rest);
};
