export type { DoctorOptions, DoctorResult, Finding } from "./doctor.js";
export type { Dropped, GcOptions, GcResult } from "./gc.js";
