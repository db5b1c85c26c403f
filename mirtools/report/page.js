// Zoom, the cycle axis and the tooltip. The page itself is complete without them.
"use strict";

const MOST_PIXELS_PER_CYCLE = 24;
const CLOSE_PIXELS_PER_CYCLE = 4;
const LEAST_TICK_PIXELS = 70;

function setUpLoop(loop) {
  const timeline = loop.querySelector(".timeline");
  const axis = loop.querySelector(".axis");
  const cycles = Number(timeline.dataset.cycles);
  let zoom = 1;

  // Only the ticks in view, so that their number does not grow with the zoom.
  function drawAxis() {
    const pixelsPerCycle = axis.clientWidth / cycles;
    const least = Math.max(1, LEAST_TICK_PIXELS / pixelsPerCycle);
    const power = 10 ** Math.floor(Math.log10(least));
    const step = power * [1, 2, 5, 10].find((factor) => factor * power >= least);
    const first = Math.floor(timeline.scrollLeft / pixelsPerCycle / step) * step;
    const lastLabel = cycles - LEAST_TICK_PIXELS / 2 / pixelsPerCycle;
    const end = Math.min(lastLabel, (timeline.scrollLeft + timeline.clientWidth) / pixelsPerCycle);
    axis.replaceChildren();
    for (let cycle = first; cycle < end; cycle += step) {
      const tick = axis.appendChild(document.createElement("span"));
      tick.textContent = cycle;
      tick.style.left = `${(100 * cycle) / cycles}%`;
    }
    timeline.classList.toggle("close", pixelsPerCycle >= CLOSE_PIXELS_PER_CYCLE);
  }

  // The cycle under `x` stays where it is.
  function zoomBy(factor, x) {
    const before = axis.getBoundingClientRect();
    const most = (zoom * MOST_PIXELS_PER_CYCLE * cycles) / before.width;
    zoom = Math.max(1, Math.min(zoom * factor, most));
    timeline.style.setProperty("--zoom", zoom);
    const after = axis.getBoundingClientRect();
    timeline.scrollLeft += after.left + ((x - before.left) / before.width) * after.width - x;
    drawAxis();
  }

  for (const button of loop.querySelectorAll("[data-zoom]")) {
    button.addEventListener("click", () => {
      const view = timeline.getBoundingClientRect();
      zoomBy({ in: 2, out: 0.5, fit: 0 }[button.dataset.zoom], view.left + view.width / 2);
    });
  }
  timeline.addEventListener("dblclick", (event) => zoomBy(4, event.clientX));
  timeline.addEventListener("wheel", (event) => {
    if (event.ctrlKey) {
      event.preventDefault();
      zoomBy(event.deltaY < 0 ? 1.25 : 0.8, event.clientX);
    }
  }, { passive: false });
  timeline.addEventListener("scroll", drawAxis);
  window.addEventListener("resize", drawAxis);
  drawAxis();
}

function showTip(event) {
  const tip = document.getElementById("tip");
  const text = event.target.dataset?.tip;
  tip.hidden = !text;
  if (text) {
    tip.textContent = text;
    tip.style.left = "0";
    const room = document.documentElement.clientWidth - tip.offsetWidth - 8;
    const above = event.clientY - tip.offsetHeight - 12;
    tip.style.left = `${Math.max(0, Math.min(event.clientX + 12, room))}px`;
    tip.style.top = `${above > 0 ? above : event.clientY + 20}px`;
  }
}

document.querySelectorAll(".loop").forEach(setUpLoop);
document.addEventListener("pointermove", showTip);
