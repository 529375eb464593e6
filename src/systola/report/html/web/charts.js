// Draws each figure's chart. `figure.view` is a promise of its Vega view.
const style = getComputedStyle(document.body);
const [card, ink, soft, line] = ["card", "ink", "soft", "line"].map((name) => style.getPropertyValue(`--${name}`));
const labels = { labelColor: soft, titleColor: soft, labelFontSize: 11, titleFontSize: 12, titleFontWeight: 400 };
const config = {
  background: card,
  font: style.fontFamily.replaceAll('"', ""),
  view: { stroke: null },
  axis: { ...labels, gridColor: line, gridOpacity: 0.6, domainColor: line, tickColor: line },
  legend: { ...labels, orient: "top" },
  title: { color: ink, fontSize: 13, anchor: "start" },
  text: { color: ink },
  point: { color: ink },
};

async function save(figure, format) {
  const link = document.createElement("a");
  link.href = await (await figure.view).toImageURL(format, format === "png" ? 2 : 1);
  link.download = `${figure.closest("section").ariaLabel.toLowerCase().replace(/\W+/g, "-")}.${format}`;
  link.click();
}

for (const figure of document.querySelectorAll("figure")) {
  const spec = JSON.parse(figure.querySelector("script").textContent);
  const options = { config, actions: false, renderer: "canvas" };
  figure.view = vegaEmbed(figure.querySelector(".chart"), spec, options).then((chart) => chart.view);
  for (const button of figure.querySelectorAll("button")) button.onclick = () => save(figure, button.value);
}
