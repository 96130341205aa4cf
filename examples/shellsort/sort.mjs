const RATIO = 8.0; // pevo-tune: 1.2..9.0

/** Sorts in place, with no extra memory. */
export function sort(items, compare) {
  const gaps = [1];
  while (gaps.at(-1) * RATIO < items.length) gaps.push(Math.ceil(gaps.at(-1) * RATIO));
  for (const gap of gaps.reverse()) {
    for (let next = gap; next < items.length; next++) {
      const item = items[next];
      let at = next;
      for (; at >= gap && compare(items[at - gap], item) > 0; at -= gap) items[at] = items[at - gap];
      items[at] = item;
    }
  }
  return items;
}
