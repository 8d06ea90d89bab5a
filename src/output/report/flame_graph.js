// Zoom and search for the flame graphs of report.html. It reads names only as text.
for (const graph of document.querySelectorAll(".flame")) {
  const box = graph.querySelector(".frames");
  const search = graph.querySelector("input");
  const reset = graph.querySelector("button");
  // Each caller comes before its callees. Positions are percentages of the whole graph.
  const frames = [...box.firstChild.children].map((element) => {
    const [start, size, depth] = ["--x", "--w", "--d"].map((name) =>
      Number(element.style.getPropertyValue(name)));
    return { element, start, size, depth, name: element.textContent.toLowerCase() };
  });
  const covers = (outer, inner) => {
    const middle = inner.start + inner.size / 2;
    return outer.depth <= inner.depth && outer.start < middle && middle < outer.start + outer.size;
  };

  const zoom = (chosen) => {
    box.style.setProperty("--from", chosen.start);
    box.style.setProperty("--span", chosen.size);
    let deepest = 0;
    for (const frame of frames) {
      frame.element.hidden = !covers(chosen, frame) && !covers(frame, chosen);
      frame.element.classList.toggle("narrow", frame.size < 0.02 * chosen.size);
      frame.element.classList.toggle("caller", frame.depth < chosen.depth);
      if (!frame.element.hidden) deepest = Math.max(deepest, frame.depth);
    }
    box.firstChild.style.setProperty("--rows", deepest + 1);
    reset.disabled = chosen === frames[0];
    // A deep stack begins with callers that have nearly all the time. Scroll past them.
    const trunk = frames.filter((f) => covers(chosen, f) && f.size > 0.9 * chosen.size).pop();
    const row = trunk.element;
    box.scrollTop = row.offsetTop + 4 * row.offsetHeight - box.firstChild.offsetHeight;
  };

  search.oninput = () => {
    const words = search.value.toLowerCase();
    let share = 0, outermost = null;
    for (const frame of frames) {
      const matches = words !== "" && frame.depth > 0 && frame.name.includes(words);
      frame.element.classList.toggle("match", matches);
      if (matches && !(outermost && covers(outermost, frame))) {
        outermost = frame;
        share += frame.size;
      }
    }
    graph.classList.toggle("searched", words !== "");
    graph.querySelector("output").textContent =
      words && `${"partial" in graph.dataset ? "at least " : ""}${share.toFixed(1)}% of all`;
  };

  box.onclick = (event) => {
    const frame = frames.find((f) => f.element === event.target);
    if (frame) zoom(frame);
  };
  reset.onclick = () => zoom(frames[0]);
  graph.querySelector("figcaption").hidden = false;
  zoom(frames[0]);
}
