// Copies output for a socket into reused blocks, because fresh memory costs more than the copy itself.

const BLOCK_BYTES = 64 * 1024;
const MAX_SPARE_BLOCKS = 32;
const spare: Buffer[] = [];

/** Call `release` once nothing reads `parts` any more. */
export function copyToBlocks(bytes: Buffer): { parts: Buffer[]; release(): void } {
  const blocks: Buffer[] = [];
  const parts: Buffer[] = [];
  for (let at = 0; at < bytes.length; at += BLOCK_BYTES) {
    const part = bytes.subarray(at, at + BLOCK_BYTES);
    if (part.length < BLOCK_BYTES / 2) parts.push(Buffer.from(part));
    else {
      const block = spare.pop() ?? Buffer.allocUnsafeSlow(BLOCK_BYTES);
      blocks.push(block);
      parts.push(block.subarray(0, part.copy(block)));
    }
  }
  return { parts, release: () => void spare.push(...blocks.splice(0).slice(0, MAX_SPARE_BLOCKS - spare.length)) };
}
