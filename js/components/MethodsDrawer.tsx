import { useWidget } from "../hooks";
import { Checkbox, Group, NumberField, Select, Slider } from "./fields";

const ALWAYS_IN_SIGHT = ["noise_level", "n_samples", "variant"];

/** The control for any setting in the schema. */
function Setting({ name, owner }: { name: string; owner?: string }) {
  const { schema, settings, frame, link } = useWidget();
  const control = schema.controls[name];
  if (!control) return null;
  const common = { label: control.label, name: owner && `${owner} ${control.label.toLowerCase()}` };
  const onChange = (value: unknown) => link.set({ [name]: value });
  if (control.kind === "choice") {
    return (
      <Select
        {...common}
        {...{ onChange }}
        choices={control.choices}
        unavailable={schema.unavailable}
        value={settings[name] as string}
      />
    );
  }
  if (control.kind === "layer") {
    const value = (settings[name] as string | null) ?? "";
    const layers = [...new Set(["", ...[...(frame?.layers ?? [])].reverse(), value])];
    const choices = layers.map((layer): [string, string] => [layer, layer || "Automatic"]);
    return <Select {...common} {...{ value, choices }} onChange={(layer) => onChange(layer || null)} />;
  }
  const value = settings[name] as number;
  if (!control.slider)
    return <NumberField {...common} {...{ value, onChange }} min={control.low} max={control.high} />;
  return <Slider {...common} {...{ value, onChange }} range={control.slider} reading={String(value)} />;
}

export function MethodsDrawer() {
  const { schema, settings, link, hasKernel } = useWidget();
  const { methods, metric_weights: weights } = settings;
  return (
    <fieldset class="xai-drawer" disabled={!hasKernel}>
      <div class="xai-methods">
        {schema.methods.map(({ name, label, options }) => {
          const chosen = methods.includes(name);
          return (
            <div key={name}>
              <Checkbox
                label={label}
                value={chosen}
                disabled={chosen && methods.length === 1}
                onChange={(on) =>
                  link.set({ methods: on ? [...methods, name] : methods.filter((other) => other !== name) })
                }
              />
              <fieldset disabled={!chosen}>
                {options
                  .filter((option) => !ALWAYS_IN_SIGHT.includes(option))
                  .map((option) => (
                    <Setting key={option} name={option} owner={label} />
                  ))}
              </fieldset>
            </div>
          );
        })}
      </div>
      <Group title="Combine">
        <Setting name="ensemble" />
        <Setting name="normalization" />
        <Setting name="seed" />
      </Group>
      <Group title="Score">
        {schema.metrics.map(({ name, label, description }) => {
          const { [name]: weight, ...others } = weights;
          const onChange = (on: boolean) =>
            link.set({ metric_weights: on ? { ...others, [name]: 0 } : others });
          return (
            <Checkbox key={name} {...{ label, onChange }} title={description} value={weight !== undefined} />
          );
        })}
      </Group>
    </fieldset>
  );
}
