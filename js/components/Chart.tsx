import { scaleLinear } from "d3-scale";
import { useRef } from "preact/hooks";
import { useWidth } from "../hooks";

export interface Dot {
  x: number;
  y: number;
  error?: number | null;
  ringed?: boolean;
  title?: string;
  onClick?(): void;
}

export interface Series {
  label: string;
  /** A CSS colour. */
  colour: string;
  dashed?: boolean;
  dots: Dot[];
}

export const seriesColour = (index: number) => `var(--xai-series-${index % 7})`;

const HEIGHT = 210;
const MARGIN = { left: 40, right: 14, top: 8, bottom: 36 };

interface Props {
  title: string;
  xLabel: string;
  xRange: [number, number];
  yRange: [number, number];
  series: Series[];
}

export function Chart({ title, xLabel, xRange, yRange, series }: Props) {
  const box = useRef<HTMLDivElement>(null);
  const width = useWidth(box);
  const x = scaleLinear(xRange, [MARGIN.left, width - MARGIN.right]);
  const y = scaleLinear(yRange, [HEIGHT - MARGIN.bottom, MARGIN.top]).nice(4);
  return (
    <div ref={box} class="xai-chart">
      <div class="xai-heading">{title}</div>
      <svg role="img" aria-label={title} width={width} height={HEIGHT}>
        {y.ticks(4).map((tick) => (
          <g key={tick} transform={`translate(0 ${y(tick)})`}>
            <line class="xai-rule" x1={MARGIN.left} x2={width - MARGIN.right} />
            <text x={MARGIN.left - 6} dy="0.32em" text-anchor="end">
              {y.tickFormat(4)(tick)}
            </text>
          </g>
        ))}
        {x.ticks(5).map((tick) => (
          <text key={tick} x={x(tick)} y={HEIGHT - 21} text-anchor="middle">
            {tick}
          </text>
        ))}
        <text x={(MARGIN.left + width - MARGIN.right) / 2} y={HEIGHT - 4} text-anchor="middle">
          {xLabel}
        </text>
        {series.map(({ label, colour, dashed, dots }) => (
          <g key={label} style={{ color: colour }}>
            <polyline
              points={dots.map((dot) => `${x(dot.x)},${y(dot.y)}`).join(" ")}
              stroke-dasharray={dashed ? "4 3" : undefined}
            />
            {dots.map((dot) => (
              <g key={dot.x} transform={`translate(${x(dot.x)} ${y(dot.y)})`}>
                {dot.error ? (
                  <line class="xai-whisker" y1={y(dot.error) - y(0)} y2={y(0) - y(dot.error)} />
                ) : null}
                {dot.ringed && <circle class="xai-ring" r={8} />}
                {dot.onClick && (
                  // biome-ignore lint/a11y/noStaticElementInteractions: the list under the chart offers the same by keyboard.
                  <circle class="xai-dot" r={3.5} onClick={dot.onClick}>
                    <title>{dot.title}</title>
                  </circle>
                )}
              </g>
            ))}
          </g>
        ))}
      </svg>
    </div>
  );
}

export function Swatch({ colour, dashed }: Pick<Series, "colour" | "dashed">) {
  return <i class="xai-swatch" style={{ borderTop: `2px ${dashed ? "dashed" : "solid"} ${colour}` }} />;
}
