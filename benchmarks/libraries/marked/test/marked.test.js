import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { Lexer, marked } from "../lib/marked.esm.js";

// The part of `actual` that `expected` describes.
function part(actual, expected) {
  if (Array.isArray(actual)) return actual.map((item, index) => part(item, expected[index]));
  if (typeof expected !== "object" || expected === null) return actual;
  return Object.fromEntries(Object.keys(expected).map((key) => [key, part(actual[key], expected[key])]));
}

function lexes(name, text, expected) {
  it(name, () => assert.deepEqual(part([...Lexer.lex(text)], expected), expected));
}

function lexesInline(name, text, expected) {
  it(name, () => assert.deepEqual(part(Lexer.lexInline(text), expected), expected));
}

function renders(name, text, expected, options) {
  it(name, () => assert.equal(marked.parse(text, options), expected));
}

describe("block tokens", () => {
  lexes("paragraphs", "one\n\ntwo", [{ type: "paragraph", text: "one" }, { type: "space" }, { text: "two" }]);
  lexes("headings", "# one\n### three", [{ type: "heading", depth: 1, text: "one" }, { depth: 3 }]);
  lexes("underlined heading", "two\n---", [{ type: "heading", depth: 2, text: "two" }]);
  lexes("no heading at depth 7", "####### seven", [{ type: "paragraph" }]);
  lexes("indented code", "    code", [{ type: "code", text: "code", codeBlockStyle: "indented" }]);
  lexes("fenced code", "```js\ncode\n```", [{ type: "code", text: "code", lang: "js" }]);
  lexes("rule", "---", [{ type: "hr" }]);
  lexes("quotation", "> quote", [{ type: "blockquote", tokens: [{ type: "paragraph", text: "quote" }] }]);
  lexes("list", "- a\n- b", [{ type: "list", ordered: false, items: [{ text: "a" }, { text: "b" }] }]);
  lexes("ordered list", "2. a\n3. b", [{ type: "list", ordered: true, start: 2 }]);
  lexes("loose list", "- a\n\n- b", [{ type: "list", loose: true }]);
  lexes("tasks", "- [ ] a\n- [x] b", [{ items: [{ task: true, checked: false }, { checked: true }] }]);
  lexes("table", "| a | b |\n|:--|--:|\n| 1 | 2 |", [{ type: "table", align: ["left", "right"] }]);
  lexes("html", "<div>html</div>", [{ type: "html", block: true }]);
  it("definition", () => {
    const { links } = Lexer.lex('[Link]: https://example.com "title"');
    assert.deepEqual({ ...links }, { link: { href: "https://example.com", title: "title" } });
  });
});

describe("inline tokens", () => {
  lexesInline("escape", "\\>", [{ type: "escape", text: ">" }]);
  lexesInline("strong", "**strong**", [{ type: "strong", text: "strong" }]);
  lexesInline("emphasis", "a _b_", [{ type: "text", text: "a " }, { type: "em", text: "b" }]);
  lexesInline("code", "`` a`b ``", [{ type: "codespan", text: "a`b" }]);
  lexesInline("deletion", "~~del~~", [{ type: "del", text: "del" }]);
  lexesInline("link", '[a](/url "title")', [{ type: "link", href: "/url", title: "title", text: "a" }]);
  lexesInline("image", "![alt](/a.png)", [{ type: "image", href: "/a.png", text: "alt" }]);
  lexesInline("autolink", "<https://example.com>", [{ type: "link", href: "https://example.com" }]);
  lexesInline("bare address", "test@example.com", [{ type: "link", href: "mailto:test@example.com" }]);
});

describe("rendering", () => {
  const link = '<p><a href="/url">text</a></p>\n';
  renders("heading", "## A *b*", "<h2>A <em>b</em></h2>\n");
  renders("list", "- a\n- b", "<ul>\n<li>a</li>\n<li>b</li>\n</ul>\n");
  renders("nested list", "1. a\n   - b", "<ol>\n<li>a<ul>\n<li>b</li>\n</ul>\n</li>\n</ol>\n");
  renders("nested emphasis", "**a *b* c**", "<p><strong>a <em>b</em> c</strong></p>\n");
  renders("underscores in a word", "a_b_c", "<p>a_b_c</p>\n");
  renders("code span", "`<a> *b*`", "<p><code>&lt;a&gt; *b*</code></p>\n");
  renders("code block", "```js\na < b\n```", '<pre><code class="language-js">a &lt; b\n</code></pre>\n');
  renders("special characters", 'a & "b"', "<p>a &amp; &quot;b&quot;</p>\n");
  renders("hard break", "a  \nb", "<p>a<br>b</p>\n");
  renders("breaks option", "a\nb", "<p>a<br>b</p>\n", { breaks: true });
  renders("inline link", "[text](/url)", link);
  renders("full reference", "[text][label]\n\n[label]: /url", link);
  renders("collapsed reference", "[text][]\n\n[text]: /url", link);
  renders("shortcut reference", "[text]\n\n[text]: /url", link);
  renders("label in another case", "[text][LABEL]\n\n[label]: /url", link);
  renders("first definition wins", "[text]\n\n[text]: /url\n[text]: /other", link);
  renders("undefined reference", "[text][missing]\n\n[label]: /url", "<p>[text][missing]</p>\n");
});
