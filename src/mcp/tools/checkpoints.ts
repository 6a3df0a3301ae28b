import * as z from "zod";
import { CoppiceError, type Workspace } from "../../index.js";
import { Pager } from "../bounds.js";
import { dryRun, flag, offset, type SchemasFor, text, texts, tool, whole, workspace } from "../tool.js";

const id = z
  .union([z.int().positive(), z.string().min(1)])
  .describe('The number of a checkpoint, or "auth@7" for one of another workspace.');
const paths = texts("Only these files and folders, from the top of the workspace.");
const head = flag("Allow moving HEAD in the project's own checkout, or back past pushed commits.");

export const CHECKPOINT_TOOLS = {
  checkpoint: tool({
    title: "Save a checkpoint",
    description: "Save the workspace's whole state: files, index and HEAD. It makes no commit and changes no file.",
    effect: "adds",
    input: {
      workspace,
      ...({ label: text("What to call it in the log.") } satisfies SchemasFor<Workspace["checkpoint"]>),
    },
    run: (scope, { workspace, ...input }) => scope.workspace(workspace).checkpoint({ ...scope.options, ...input }),
  }),
  log: tool({
    title: "List checkpoints",
    description: "List checkpoints, newest first. One with `turn` ends a turn, which began at `turn.start`.",
    effect: "reads",
    input: {
      workspace,
      ...({
        limit: z.int().positive().default(20).describe("List at most this many."),
        before: whole("Only checkpoints with lower numbers than this."),
      } satisfies SchemasFor<Workspace["log"]>),
    },
    run: (scope, { workspace, ...input }) => scope.workspace(workspace).log({ ...scope.options, ...input }),
  }),
  status: tool({
    title: "Show a workspace's state",
    description: "Show HEAD, the running turns, and the files that have changed since the newest checkpoint.",
    effect: "reads",
    input: { workspace, ...({} satisfies SchemasFor<Workspace["status"]>) },
    run: (scope, { workspace }) => scope.workspace(workspace).status(scope.options),
  }),
  show: tool({
    title: "Read a file of a checkpoint",
    description: "Read one file as a checkpoint has it, a page at a time. Private files, such as .env, are refused.",
    effect: "reads",
    input: {
      workspace,
      id,
      path: z.string().min(1).describe("From the top of the workspace."),
      offset,
      ...({} satisfies SchemasFor<Workspace["show"]>),
    },
    async run(scope, { workspace, id, path, offset }) {
      const pager = new Pager(offset);
      const file = await scope.workspace(workspace).show(id, path, { ...scope.options, output: pager.output });
      if (file.private) {
        throw new CoppiceError("refused", `"${file.path}" is private.`, {
          hint: "The user can read it with `coppice show`.",
        });
      }
      const { text, ...page } = pager.page();
      const binary = text.includes("\0");
      return { ...file, ...(binary ? { bytes: page.bytes } : page), content: binary ? undefined : text, binary };
    },
  }),
  diff: tool({
    title: "Compare checkpoints",
    description:
      "List the files that differ between two checkpoints or within one turn, with a patch, a page at a time.",
    effect: "reads",
    input: {
      workspace,
      offset,
      ...({
        from: id.optional().describe("A checkpoint. The default is the newest."),
        to: id.optional().describe("A checkpoint. The default is the present."),
        turn: id.optional().describe("In place of `from` and `to`: this turn's own edits."),
        paths,
        patch: flag("False lists the files only."),
      } satisfies SchemasFor<Workspace["diff"]>),
    },
    async run(scope, { workspace, offset, ...input }) {
      const pager = new Pager(offset);
      const result = await scope.workspace(workspace).diff({ ...scope.options, ...input, output: pager.output });
      const { text, ...page } = pager.page();
      return input.patch === false ? result : { ...(offset ? { kind: result.kind } : result), ...page, patch: text };
    },
  }),
  restore: tool({
    title: "Restore a checkpoint",
    description: "Put a checkpoint back exactly. The present is saved first, and `undo` goes back to it.",
    effect: "replaces",
    input: {
      workspace,
      id,
      ...({
        files: flag("Restore the working files only, and leave HEAD and the index."),
        head,
        paths,
        dryRun,
      } satisfies SchemasFor<Workspace["restore"]>),
    },
    run: (scope, { workspace, id, ...input }) => scope.workspace(workspace).restore(id, { ...scope.options, ...input }),
  }),
  revert: tool({
    title: "Take a turn back",
    description: "Reverse one turn's edits and keep later ones. On a conflict it changes nothing.",
    effect: "replaces",
    input: {
      workspace,
      id: id.describe("The checkpoint that ends the turn."),
      ...({ paths, dryRun } satisfies SchemasFor<Workspace["revert"]>),
    },
    run: (scope, { workspace, id, ...input }) => scope.workspace(workspace).revert(id, { ...scope.options, ...input }),
  }),
  undo: tool({
    title: "Undo",
    description: "Reverse the workspace's last restore, revert, receive, rebase or undo.",
    effect: "replaces",
    input: { workspace, ...({ head, dryRun } satisfies SchemasFor<Workspace["undo"]>) },
    run: (scope, { workspace, ...input }) => scope.workspace(workspace).undo({ ...scope.options, ...input }),
  }),
};
