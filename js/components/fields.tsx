import type { ComponentChildren } from "preact";
import { useUniqueId } from "../hooks";

interface Field<T> {
  label: string;
  value: T;
  onChange(value: T): void;
}

interface SliderProps extends Field<number> {
  range: [start: number, end: number, step: number];
  reading: string;
  /** For screen readers, where the visible label relies on its heading. */
  name?: string;
  title?: string;
}

export function Slider({
  label,
  value,
  onChange,
  range: [start, end, step],
  reading,
  name,
  title,
}: SliderProps) {
  // A value set from Python may lie past the usual end.
  const [min, max] = [start, Math.max(end, Math.ceil(value / end) * end)];
  return (
    <label class="xai-slider" title={title}>
      <span>{label}</span>
      <span class="xai-reading">{reading}</span>
      <input
        type="range"
        aria-label={name ?? label}
        aria-valuetext={reading}
        {...{ min, max, step }}
        value={value}
        style={{ "--xai-filled": `${(100 * Math.max(0, value - min)) / (max - min)}%` }}
        onInput={(event) => onChange(event.currentTarget.valueAsNumber)}
      />
    </label>
  );
}

interface ChoiceProps<T> extends Field<T> {
  choices: [value: T, label: string][];
}

export function Segments<T extends string>({ label, value, onChange, choices }: ChoiceProps<T>) {
  const group = useUniqueId();
  return (
    <div class="xai-segments" role="radiogroup" aria-label={label}>
      {choices.map(([choice, text]) => (
        <label key={choice}>
          <input
            type="radio"
            name={group}
            value={choice}
            checked={choice === value}
            onChange={() => onChange(choice)}
          />
          <span>{text}</span>
        </label>
      ))}
    </div>
  );
}

/** `unavailable` says why a choice cannot be made. */
export function Select(props: ChoiceProps<string> & { unavailable?: Record<string, string>; name?: string }) {
  return (
    <label class="xai-field">
      <span>{props.label}</span>
      <select
        aria-label={props.name ?? props.label}
        value={props.value}
        onChange={(event) => props.onChange(event.currentTarget.value)}
      >
        {props.choices.map(([choice, text]) => (
          <option key={choice} value={choice} disabled={!!props.unavailable?.[choice]}>
            {props.unavailable?.[choice] ? `${text} (${props.unavailable[choice]})` : text}
          </option>
        ))}
      </select>
    </label>
  );
}

export function NumberField({
  label,
  value,
  onChange,
  min,
  max,
}: Field<number> & { min: number; max: number }) {
  return (
    <label class="xai-field">
      <span>{label}</span>
      <input
        // Not controlled, or each arriving frame would undo the typing.
        key={value}
        type="number"
        {...{ min, max }}
        defaultValue={value}
        onChange={({ currentTarget: input }) => {
          if (input.value !== "" && input.reportValidity()) onChange(input.valueAsNumber);
        }}
      />
    </label>
  );
}

export function Checkbox({
  label,
  value,
  onChange,
  ...rest
}: Field<boolean> & { disabled?: boolean; title?: string }) {
  return (
    <label class="xai-checkbox" title={rest.title}>
      <input type="checkbox" checked={value} disabled={rest.disabled} onChange={() => onChange(!value)} />
      {label}
    </label>
  );
}

export function Group({ title, children }: { title: string; children: ComponentChildren }) {
  return (
    <div class="xai-group">
      <div class="xai-heading">{title}</div>
      {children}
    </div>
  );
}
