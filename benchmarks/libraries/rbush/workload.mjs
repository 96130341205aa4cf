// Layers of a map: buildings that cluster in towns, later additions, views and places for labels.

function generator(seed) {
  let state = Math.imul(seed + 1, 0x9e3779b1);
  return () => (state = (Math.imul(state, 1664525) + 1013904223) >>> 0) / 2 ** 32;
}

export function inputs(seed) {
  const random = generator(seed);
  const below = (limit) => Math.floor(random() * limit);

  function layer() {
    const towns = Array.from({ length: 12 }, () => [random() * 10000, random() * 10000]);
    const spread = () => (random() + random() + random() - 1.5) * 600;
    const boxes = (length, size) =>
      Array.from({ length }, (_, id) => {
        const [x, y] = towns[below(towns.length)];
        const [minX, minY] = [x + spread(), y + spread()];
        return { minX, minY, maxX: minX + size * (0.2 + random()), maxY: minY + size * (0.2 + random()), id };
      });
    return { buildings: boxes(4000, 15), added: boxes(1000, 15), views: boxes(500, 250), labels: boxes(1000, 20) };
  }

  return Array.from({ length: 15 }, layer);
}
