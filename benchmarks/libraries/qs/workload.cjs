// Query strings of the kinds that a shop's API receives.

function generator(seed) {
  let state = Math.imul(seed + 1, 0x9e3779b1);
  return () => (state = (Math.imul(state, 1664525) + 1013904223) >>> 0) / 2 ** 32;
}

function inputs(seed) {
  const random = generator(seed);
  const below = (limit) => Math.floor(random() * limit);
  const pick = (items) => items[below(items.length)];
  const word = () => pick(["shoes", "red", "winter coat", "café", "tea & cake", "lamp", "50%", "東京", "book"]);
  const text = () => encodeURIComponent(`${word()} ${word()}`).replaceAll("%20", pick(["+", "%20"]));
  const field = () => pick(["price", "name", "rating", "created_at", "stock"]);
  const parameters = [
    () => `q=${text()}`,
    () => `sort=${field()}&order=${pick(["asc", "desc"])}`,
    () => `filter[${field()}][${pick(["gte", "lte", "eq"])}]=${below(1000)}`,
    () => `tags[]=${text()}&tags[]=${text()}`,
    () => `id=${below(1e6)}&id=${below(1e6)}`,
    () => `items%5B0%5D%5Bsku%5D=${below(1e4)}&items%5B1%5D%5Bsku%5D=${below(1e4)}`,
    () => `utm_source=${pick(["mail", "search", "feed"])}&session=${below(2 ** 30).toString(36)}`,
  ];
  const query = () => [`page=${1 + below(40)}`, ...parameters.filter(() => random() < 0.5).map((make) => make())];
  return Array.from({ length: 5000 }, () => query().join("&"));
}

module.exports = { inputs };
