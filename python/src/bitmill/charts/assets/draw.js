// Draws each element that has a `data-chart`, and again when its width or the theme changes.
// Clicking a mark that has users behind it sends a `cell` event.
(() => {
  const dark = matchMedia("(prefers-color-scheme: dark)");
  const drawings = new Map();

  function draw(figure) {
    const drawing = drawings.get(figure);
    const look = `${figure.clientWidth} ${dark.matches}`;
    if (look === drawing.look) return;
    drawing.look = look;
    drawing.done = drawing.done.then(() => drawPanels(figure, drawing)).catch((error) => {
      figure.textContent = `The chart could not be drawn: ${error.message}`;
      figure.dataset.drawn = "";
      reportError(error);
    });
  }

  async function drawPanels(figure, { chart, places, views }) {
    const theme = chart.themes[dark.matches ? "dark" : "light"];
    for (const [at, { spec, leastWidth }] of chart.panels.entries()) {
      if (!figure.isConnected) return;
      const room = places[at].clientWidth;
      const width = Math.max(room, leastWidth);
      const params = theme.params.map((one) => (one.name === "room" ? { ...one, value: room } : one));
      const config = { ...theme, params, background: null, font: getComputedStyle(figure).fontFamily };
      const autosize = { type: "fit-x", contains: "padding" };
      views[at]?.finalize();
      views[at] = await vegaEmbed(places[at], { ...spec, width, autosize, padding: 3, config }, {
        mode: "vega-lite",
        renderer: spec.data.values.length > 5000 ? "canvas" : "svg",
        // Expressions are interpreted, so the page needs no right to `eval`.
        ast: true,
        // Errors only: Vega warns of every layer that has no rows.
        logLevel: 1,
        actions: false,
        defaultStyle: false,
        tooltip: { disableDefaultStyle: true },
      });
      const { view } = views[at];
      const cellOf = (item) => figure.dataset.users && item?.datum?.cell;
      view.addEventListener("pointermove", (_, item) => {
        places[at].classList.toggle("leads", Boolean(cellOf(item)));
      });
      view.addEventListener("click", (_, item) => {
        if (cellOf(item)) {
          figure.dispatchEvent(new CustomEvent("cell", { bubbles: true, detail: cellOf(item) }));
        }
      });
      // Lets the browser show this panel before it works on the next.
      await new Promise((resume) => setTimeout(resume));
    }
    figure.dataset.drawn = "";
  }

  const resizes = new ResizeObserver((changes) => changes.forEach(({ target }) => draw(target)));
  dark.addEventListener("change", () => drawings.forEach((_, figure) => draw(figure)));

  window.drawCharts = () => {
    document.getElementById("vg-tooltip-element")?.classList.remove("visible");
    for (const [figure, { views }] of drawings) {
      if (figure.isConnected) continue;
      views.forEach((view) => view.finalize());
      resizes.unobserve(figure);
      drawings.delete(figure);
    }
    for (const figure of document.querySelectorAll("[data-chart]")) {
      const chart = JSON.parse(figure.dataset.chart);
      delete figure.dataset.chart;
      const places = chart.panels.map(({ heading, spec }) => {
        if (heading) figure.appendChild(document.createElement("h3")).textContent = heading;
        const place = figure.appendChild(document.createElement("div"));
        place.style.minHeight = `${spec.height}px`;
        return place;
      });
      drawings.set(figure, { chart, places, views: [], done: Promise.resolve() });
      resizes.observe(figure);
      draw(figure);
    }
  };
  addEventListener("DOMContentLoaded", drawCharts);
})();
