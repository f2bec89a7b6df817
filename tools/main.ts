/** Runs a tool, and reports a failure as its message alone. */
export async function main(tool: () => Promise<void>): Promise<void> {
  try {
    await tool();
  } catch (error) {
    console.error((error as Error).message);
    process.exitCode = 1;
  }
}
