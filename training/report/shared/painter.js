// The strokes that panels are made of.

const GUTTER = 68; // pixels left of the panels, for their scales
const COLOURS = ["rule", "text", "quiet", "value", "band", "expected", "anomaly", "incident", "label", "label-edge",
  "part", "wrong", "missed", "muted"];

/** A canvas cannot read the style sheet's variables, so they are resolved through an element. */
function palette() {
  const probe = document.body.appendChild(element("i"));
  const colours = COLOURS.map((name) => {
    probe.style.color = `var(--${name})`;
    return [name, getComputedStyle(probe).color];
  });
  probe.remove();
  return Object.fromEntries(colours);
}

class Painter {
  constructor(canvas, height, series, scale, colours) {
    canvas.style.height = `${height}px`;
    canvas.width = canvas.clientWidth * devicePixelRatio;
    canvas.height = height * devicePixelRatio;
    this.pen = canvas.getContext("2d");
    this.pen.scale(devicePixelRatio, devicePixelRatio);
    this.pen.font = `11px ${getComputedStyle(canvas).fontFamily}`;
    this.pen.textBaseline = "middle";
    this.pen.lineJoin = this.pen.lineCap = "round";
    this.colours = colours;
    this.series = series;
    this.scale = scale;
    this.runs = pixelRuns(series, this.scale);
  }

  marks(column) {
    return extremes(this.series[column], this.runs);
  }

  box(colour, x, y, width, height) {
    this.pen.fillStyle = this.colours[colour];
    this.pen.fillRect(x, y, width, height);
  }

  rule(colour, y) {
    this.box(colour, this.scale.left, Math.round(y), this.scale.right, 1);
  }

  text(colour, text, x, y, align) {
    Object.assign(this.pen, { fillStyle: this.colours[colour], textAlign: align });
    this.pen.fillText(text, x, y, align === "right" ? GUTTER - 10 : undefined);
  }

  clipped(top, bottom, draw) {
    this.pen.save();
    this.pen.beginPath();
    this.pen.rect(this.scale.left, top, this.scale.right, bottom - top);
    this.pen.clip();
    draw();
    this.pen.restore();
  }

  /** Draw a value axis for this extent, then whatever `draw` puts on it. */
  plot(span, top, bottom, draw) {
    const { y, ticks } = valueScale(span, top, bottom);
    for (const tick of ticks) {
      this.rule("rule", y(tick.value));
      this.text("quiet", tick.text, GUTTER - 8, y(tick.value), "right");
    }
    this.clipped(top, bottom, () => draw(y));
  }

  line(colour, marks, y, width = 1) {
    const { pen } = this;
    let previous = 0;
    pen.beginPath();
    for (const { x, low, high, joined } of marks) {
      const [near, far] = Math.abs(previous - low) < Math.abs(previous - high) ? [low, high] : [high, low];
      if (joined) pen.lineTo(x, y(near));
      else pen.moveTo(x - 0.5, y(near));
      pen.lineTo(x, y((previous = far)));
    }
    Object.assign(pen, { strokeStyle: this.colours[colour], lineWidth: width });
    pen.stroke();
  }

  band(lower, upper, y) {
    const { pen } = this;
    pen.beginPath();
    for (let from = 0, to; from < upper.length; from = to) {
      pen.moveTo(upper[from].x, y(upper[from].high));
      for (to = from + 1; upper[to]?.joined; to++) pen.lineTo(upper[to].x, y(upper[to].high));
      for (const { x, low } of lower.slice(from, to).reverse()) pen.lineTo(x, y(low));
    }
    pen.fillStyle = this.colours.band;
    pen.fill();
  }

  /** Stretches of time, as one shape, so that many on one pixel are no darker than one. */
  stretches(colour, stretches = [], top, height) {
    const { pen, scale } = this;
    pen.beginPath();
    for (const { start, end } of stretches) {
      if (end < scale.start || start > scale.end) continue;
      const left = scale.x(Math.max(start, scale.start)), right = scale.x(Math.min(end, scale.end));
      pen.rect(left - 1.5, top, right - left + 3, height);
    }
    pen.fillStyle = this.colours[colour];
    pen.fill();
  }

  crosses(colour, times = [], y) {
    const { pen } = this;
    pen.beginPath();
    for (const x of times.map(this.scale.x)) {
      for (const side of [-3.5, 3.5]) {
        pen.moveTo(x - side, y - 3.5);
        pen.lineTo(x + side, y + 3.5);
      }
    }
    Object.assign(pen, { strokeStyle: this.colours[colour], lineWidth: 2 });
    pen.stroke();
  }

  /** A dot on the worst anomalous point of each pixel. */
  anomalies(y) {
    const { pen, series } = this;
    pen.beginPath();
    for (const { x, from, to } of this.runs) {
      const worst = worstAnomaly(series, from, to);
      if (worst === null) continue;
      pen.moveTo(x, y(series.value[worst]));
      pen.arc(x, y(series.value[worst]), 2.75, 0, 2 * Math.PI);
    }
    pen.fillStyle = this.colours.anomaly;
    pen.fill();
  }
}
