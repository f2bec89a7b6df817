// Makes a chart's `now` differ from the first render's in every part, from the second to the year.
import { writeFile } from "node:fs/promises";
import { join } from "node:path";

/** 408 days, 13 hours, 17 minutes and 23 seconds. */
const AHEAD_SECONDS = ((408 * 24 + 13) * 60 + 17) * 60 + 23;

/** Writes a time zone that is far ahead of UTC in the format of RFC 8536, and returns the `TZ` that makes Go use it. */
export async function zoneAhead(folder: string): Promise<string> {
  const name = Buffer.from("AHD\0");
  // The header ends with the counts of offsets and of their names' bytes. One offset of six bytes follows.
  const head = Buffer.alloc(50);
  head.write("TZif");
  head.writeUInt32BE(1, 36);
  head.writeUInt32BE(name.length, 40);
  head.writeInt32BE(AHEAD_SECONDS, 44);
  const file = join(folder, "zone");
  await writeFile(file, Buffer.concat([head, name]));
  return file;
}
