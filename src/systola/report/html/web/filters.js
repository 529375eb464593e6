// Unpacks the designs, and hands those that pass the filters to the charts that draw them.
const { keys, kinds, titles, columns } = JSON.parse(document.querySelector("#designs").textContent);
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
  design.hover = { Design: design.design, Standing: design.kind };
  keys.forEach((key, index) => (design.hover[key.name] = key.labels[design[`key${index}`]]));
  for (const column in titles) design.hover[titles[column]] = Number(design[column].toPrecision(4));
}
const figures = [...document.querySelectorAll("figure")].filter(
  (figure) => JSON.parse(figure.querySelector("script").textContent).data?.name === "designs",
);
const views = await Promise.all(figures.map((figure) => figure.view));

let latest;
async function show() {
  const chosen = [...form.querySelectorAll("fieldset")].map((key) =>
    [...key.querySelectorAll(":checked")].map((box) => Number(box.value)),
  );
  const shown = designs.filter(({ bands }) => chosen.every((wanted, key) => !wanted.length || wanted.includes(bands[key])));
  const onFront = shown.filter((design) => design.kind === kinds[0]).length;
  latest = shown;
  for (const view of views) {
    await view.data("designs", shown).runAsync();
    document.querySelector("#shown").textContent = `${shown.length.toLocaleString("en")} drawn, ${onFront.toLocaleString("en")} on the front`;
    // Between charts the page paints and takes clicks, and a newer choice takes over.
    await new Promise((resume) => requestAnimationFrame(() => setTimeout(resume, 20)));
    if (latest !== shown) return;
  }
}

// A form is cleared only after its reset event.
form.onchange = form.onreset = () => setTimeout(show);
show();
