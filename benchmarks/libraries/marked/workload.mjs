// Changelogs, in which each release and pull request is a reference link.

function generator(seed) {
  let state = Math.imul(seed + 1, 0x9e3779b1);
  return () => (state = (Math.imul(state, 1664525) + 1013904223) >>> 0) / 2 ** 32;
}

export function inputs(seed) {
  const random = generator(seed);
  const below = (limit) => Math.floor(random() * limit);
  const pick = (items) => items[below(items.length)];
  const vocabulary = "the parser option cache error when empty file path support for types in output".split(" ");
  const words = (length) => Array.from({ length }, () => pick(vocabulary)).join(" ");

  function changelog() {
    const [lines, links] = [["# Changelog", "", "All *notable* changes are listed here.", ""], []];
    let number = 9000 + below(1000);
    for (let release = 70; release > 0; release--) {
      const version = `${Math.floor(release / 10)}.${release % 10}.${below(4)}`;
      lines.push(`## [${version}] - ${2010 + Math.floor(release / 10)}-0${1 + below(9)}-${10 + below(18)}`, "");
      links.push(`[${version}]: https://example.com/project/releases/v${version}`);
      for (const section of ["Added", "Changed", "Fixed"]) {
        lines.push(`### ${section}`, "");
        for (let count = 1 + below(5); count > 0; count--) {
          number -= 1 + below(5);
          const detail = pick([`\`${words(1)}()\``, `**${words(2)}**`, `*${words(1)}*`, words(2)]);
          const link = random() < 0.1 ? `[details][#${number}]` : `[#${number}]`;
          lines.push(`- ${pick(["Handle", "Allow", "Check"])} ${words(2 + below(5))} ${detail} (${link})`);
          links.push(`[#${number}]: https://example.com/project/pull/${number}`);
        }
        lines.push("");
      }
    }
    return [...lines, ...links, ""].join("\n");
  }

  return Array.from({ length: 2 }, changelog);
}
