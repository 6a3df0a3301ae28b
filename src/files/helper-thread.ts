import { type MessagePort, workerData } from "node:worker_threads";
import { JOBS } from "./jobs.js";

const port: MessagePort = workerData;
let previous = Promise.resolve();

// A failure ends the thread, and whoever asked then does the work itself.
port.on("message", ([name, args]: [keyof typeof JOBS, unknown[]]) => {
  previous = previous.then(async () => port.postMessage(await Reflect.apply(JOBS[name], undefined, args)));
});
port.postMessage("ready");
