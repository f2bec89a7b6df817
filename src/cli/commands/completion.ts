import { Argument } from "commander";
import type { CommandSpec } from "../command.js";

const SHELLS = ["bash", "zsh", "fish"] as const;

export const completion: CommandSpec = {
  name: "completion",
  summary: "Print the script that completes commands, flags, stacks, targets and contexts.",
  operands: [new Argument("<shell>", "the shell").choices(SHELLS)],
  flags: [],
  examples: [
    ["bash", "completion bash > ~/.local/share/bash-completion/completions/trueup"],
    // biome-ignore lint/suspicious/noTemplateCurlyInString: this is zsh
    ["zsh", 'completion zsh > "${fpath[1]}/_trueup"'],
    ["fish", "completion fish > ~/.config/fish/completions/trueup.fish"],
  ],
  async run(invocation, _flags, [shell]) {
    const { SCRIPTS } = await import("../completion/scripts.js");
    invocation.print(SCRIPTS[shell as (typeof SHELLS)[number]]);
    return 0;
  },
};

/** The command that the completion scripts call. */
export const complete = (commands: () => readonly CommandSpec[]): CommandSpec => ({
  name: "__complete",
  summary: "Print the ways to complete the last word.",
  hidden: true,
  operands: [new Argument("[word...]", "the command line after the program's name")],
  flags: [],
  examples: [],
  async run(invocation, _flags, words) {
    const { candidates } = await import("../completion/candidates.js");
    invocation.print((await candidates(invocation, commands(), words)).join("\n"));
    return 0;
  },
});
