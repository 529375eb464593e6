// Unpacks the designs, and hands those that pass the filters to the charts that draw them.
const { keys, kinds, columns } = JSON.parse(document.querySelector("#designs").textContent);
const form = document.querySelector("#filters");

async function unpack({ type, bytes }) {
  const packed = new Blob([Uint8Array.from(atob(bytes), (char) => char.charCodeAt(0))]);
  const stream = packed.stream().pipeThrough(new DecompressionStream("gzip"));
  return new window[type](await new Response(stream).arrayBuffer());
}

const designs = [];
for (const [name, column] of Object.entries(columns)) {
  (await unpack(column)).forEach((value, row) => ((designs[row] ??= {})[name] = value));
}
for (const design of designs) {
  design.kind = kinds[design.kind];
  design.bands = keys.map((key, index) => key.band_of[design[`key${index}`]]);
  keys.forEach((key, index) => (design[`key${index}`] = key.labels[design[`key${index}`]]));
}
const figures = [...document.querySelectorAll("figure")].filter(
  (figure) => JSON.parse(figure.querySelector("script").textContent).data?.name === "designs",
);
const views = await Promise.all(figures.map((figure) => figure.view));

async function show() {
  const chosen = [...form.querySelectorAll("fieldset")].map((key) =>
    [...key.querySelectorAll(":checked")].map((box) => Number(box.value)),
  );
  const shown = designs.filter(({ bands }) => chosen.every((wanted, key) => !wanted.length || wanted.includes(bands[key])));
  // Vega marks each row with a symbol, so every view gets copies without it.
  for (const view of views) await view.data("designs", shown.map((design) => Object.fromEntries(Object.entries(design)))).runAsync();
  const onFront = shown.filter((design) => design.kind === kinds[0]).length;
  document.querySelector("#shown").textContent = `${shown.length.toLocaleString("en")} drawn, ${onFront.toLocaleString("en")} on the front`;
}

let drawing = show();
// One drawing at a time; a form is cleared only after its reset event.
form.onchange = form.onreset = () => setTimeout(() => (drawing = drawing.then(show)));
