import * as z from "zod";
import type { Project, Workspace } from "../../index.js";
import { dryRun, flag, type SchemasFor, text, tool, workspace } from "../tool.js";

/** A URL would let a model send the project's files wherever it was told to. */
const remote = z
  .string()
  .regex(/^\w[\w.-]*$/)
  .optional()
  .describe("The name of one of the repository's remotes. The default is origin, unless the project sets another.");
const replace = flag("Overwrite work of another line on the remote, after keeping it on a stranded ref.");

export const HANDOVER_TOOLS = {
  send: tool({
    title: "Send unfinished work",
    description:
      "Put the workspace's commits, index and edits on a remote, for `receive` on another machine. Ignored and private files stay.",
    effect: "replaces",
    isOpenWorld: true,
    input: {
      workspace,
      ...({
        remote,
        history: flag("Add earlier checkpoints."),
        replace,
        delete: flag("Take the hand-over off the remote."),
        dryRun,
      } satisfies SchemasFor<Workspace["send"]>),
    },
    run: (scope, { workspace, ...input }) => scope.workspace(workspace).send({ ...scope.options, ...input }),
  }),
  receive: tool({
    title: "Receive work",
    description:
      "Take the remote's hand-over or branch of this name into a workspace, which is made if there is none. Local work is saved first.",
    effect: "replaces",
    isOpenWorld: true,
    input: {
      name: z.string().min(1).describe("The workspace's name."),
      ...({
        remote,
        base: text("For a plain branch: the commit that its work is measured from. The default is HEAD."),
        dryRun,
      } satisfies SchemasFor<Project["receive"]>),
    },
    run: ({ project, options }, { name, ...input }) => project.receive(name, { ...options, ...input }),
  }),
  rebase: tool({
    title: "Move to a new base",
    description: "Replay the workspace's commits and edits on a new base. On a conflict it changes nothing.",
    effect: "replaces",
    isOpenWorld: true,
    input: {
      workspace,
      ...({
        onto: text("The new base. The default is HEAD of the project's own checkout."),
        adopt: flag("Move only the anchor, to a base that HEAD contains already."),
        remote,
        dryRun,
      } satisfies SchemasFor<Workspace["rebase"]>),
    },
    run: (scope, { workspace, ...input }) => scope.workspace(workspace).rebase({ ...scope.options, ...input }),
  }),
  submit: tool({
    title: "Publish the branch",
    description: "Push the workspace's branch, and give a receipt of exactly what was pushed.",
    effect: "replaces",
    isOpenWorld: true,
    input: {
      workspace,
      ...({
        message: text("Commit the remaining edits with this message."),
        pr: flag("Open a pull request, unless one is open."),
        remote,
        replace,
        dryRun,
      } satisfies SchemasFor<Workspace["submit"]>),
    },
    run: (scope, { workspace, ...input }) => scope.workspace(workspace).submit({ ...scope.options, ...input }),
  }),
  land: tool({
    title: "Land workspaces",
    description:
      "Merge workspaces into a branch, one after another. The branch moves only to what has passed the project's check.",
    effect: "replaces",
    isOpenWorld: true,
    input: {
      names: z.array(z.string().min(1)).min(1).describe("The workspaces, in order."),
      ...({
        into: text("The branch. The default is the one that the project's own checkout is on."),
        message: text("Commit each one's remaining edits with this message."),
        dryRun,
      } satisfies SchemasFor<Project["land"], "check" | "onCandidate">),
    },
    run: ({ project, options, report }, { names, ...input }) =>
      project.land(names, { ...options, ...input, onCandidate: ({ name, kind }) => report(`${name}: ${kind}`) }),
  }),
};
