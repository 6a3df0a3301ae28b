import { describe, expect, test } from "vitest";
import { sandbox } from "../support/sandbox.js";
import { quickClient } from "./support.js";

const contextOf = (output) => output.hookSpecificOutput?.additionalContext;

describe("notices", () => {
  test("a restore reaches each conversation once, even after a person's commands", async () => {
    const repo = await sandbox();
    const [talk, other] = [quickClient(repo), repo.workspace.conversation("codex", "other")];
    await other.beginTurn();
    await other.endTurn();
    await talk.prompt("work");
    repo.write({ "a.txt": "edited", "odd\nname": "" });
    await talk.stop();
    expect(repo.json("restore 1").kind).toBe("restored");
    expect(repo.json("log").notices).toBeUndefined();
    expect(await talk.prompt("again")).toEqual({
      hookSpecificOutput: {
        hookEventName: "UserPromptSubmit",
        additionalContext: expect.stringMatching(/^Coppice: The user restored these files .*\n- a.txt\n- odd\\nname$/),
      },
    });
    expect(await talk.prompt("and again")).toEqual({});
    expect(await other.takeNotices()).toMatchObject([{ kind: "restored" }]);
    expect(await repo.workspace.conversation("gemini", "new").takeNotices()).toEqual([]);
  });

  test("one that a person has seen still reaches the model, though never at a stop", async () => {
    const fix = await (await sandbox()).newWorkspace();
    const talk = quickClient(fix);
    await talk.prompt("commit");
    fix.write({ "a.txt": "edited" });
    fix.commit();
    await fix.workspace.restore(1);
    expect(await fix.workspace.takeNotices()).toMatchObject([{ kind: "stranded" }]);
    expect(await talk.stop()).toEqual({});
    expect(contextOf(await talk.prompt("next"))).toContain("refs/coppice/stranded/fix/1");
  });

  test("Cursor hears them after a tool, since its prompt hook cannot pass them on", async () => {
    const repo = await sandbox();
    const talk = quickClient(repo, "cursor");
    await talk.prompt("work");
    repo.write({ "a.txt": "edited" });
    await repo.workspace.restore(1);
    expect(await talk.prompt("again")).toEqual({ continue: true });
    expect((await talk.send({ hook_event_name: "postToolUse" })).additional_context).toContain("- a.txt");
  });
});
