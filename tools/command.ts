/** How to start a build of trueup: the package's file needs Node, and the single executable runs by itself. */
export function commandLine(
  command: string,
  args: readonly string[],
): { file: string; args: readonly string[] } {
  return command.endsWith(".cjs")
    ? { file: process.execPath, args: [command, ...args] }
    : { file: command, args };
}
