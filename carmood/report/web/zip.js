// A ZIP archive without compression, which is the one way for a page to hand over files in folders.

function crc32(content) {
  let crc = -1;
  for (const byte of content) {
    crc ^= byte;
    for (let bit = 0; bit < 8; bit++) crc = (crc >>> 1) ^ (crc & 1 ? 0xedb88320 : 0);
  }
  return ~crc;
}

const u16 = (...values) => values.flatMap((value) => [value & 255, (value >>> 8) & 255]);
const u32 = (...values) => values.flatMap((value) => u16(value, value >>> 16));

// `files` holds [path, text].
function zip(files) {
  const UTF8_NAMES = 0x800, MADE_ON_UNIX = 0x314, OWNER_ONLY = 0o100600 << 16, now = new Date();
  const time = (now.getHours() << 11) | (now.getMinutes() << 5);
  const date = ((now.getFullYear() - 1980) << 9) | ((now.getMonth() + 1) << 5) | now.getDate();
  const entries = [], directory = [];
  let offset = 0;
  for (const file of files) {
    const [name, content] = file.map((text) => new TextEncoder().encode(text));
    const shared = [
      ...u16(20, UTF8_NAMES, 0, time, date), ...u32(crc32(content), content.length, content.length), ...u16(name.length, 0),
    ];
    const header = Uint8Array.from([...u32(0x04034b50), ...shared, ...name]);
    directory.push(...u32(0x02014b50), ...u16(MADE_ON_UNIX), ...shared, ...u16(0, 0, 0), ...u32(OWNER_ONLY, offset), ...name);
    entries.push(header, content);
    offset += header.length + content.length;
  }
  const end = [...u32(0x06054b50), ...u16(0, 0, files.length, files.length), ...u32(directory.length, offset), ...u16(0)];
  return new Blob([...entries, Uint8Array.from(directory), Uint8Array.from(end)], { type: "application/zip" });
}
