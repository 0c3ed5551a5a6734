// The filters of the review queue and of browsing. They live in the address, so that a view can be shared.

import { routedModels } from "./api.js";
import { badge, choice, debounced, field, fill, h } from "./dom.js";
import { labelName, languageName, link } from "./format.js";
import { labelSearch } from "./labels.js";

/** `values` is changed in place, and then `changed` is called. */
export function filterControls(screen, values, changed) {
  function set(change) {
    Object.assign(values, change);
    history.replaceState(null, "", link(screen, values));
    changed();
  }

  function bound(title, control) {
    const take = () => control.isConnected && set({ [control.name]: control.value });
    control.addEventListener("input", control.tagName === "SELECT" ? take : debounced(take, 200));
    return field(title, control);
  }

  function fromModels(title, name, all, options) {
    const control = choice(name, [["", all]]);
    const element = bound(title, control);
    routedModels().then(
      (models) => {
        fill(control, [...choice(name, [["", all], ...options(models)], values[name]).children]);
        control.value = values[name] ?? "";
        element.hidden = name === "model" && models.length < 2 && !values.model;
      },
      () => {}, // the list beside it shows the error
    );
    return element;
  }

  function label() {
    const { element, input } = labelSearch({
      title: "Label",
      value: values.label_name ?? values.label,
      models: async () => (values.model ? [values.model] : (await routedModels()).map((model) => model.name)),
      pick: (found) => {
        input.value = found.isAmongModels ? `${labelName(found)} (${found.model})` : labelName(found);
        set({ label: `${found.model}:${found.id}`, label_name: input.value }); // two models may share an id
      },
    });
    input.addEventListener("input", () => values.label && set({ label: "", label_name: "" }));
    return element;
  }

  /** A year, or two with a dash, is the quick way to fill in both dates. */
  function dates() {
    const [from, to] = ["published_from", "published_to"].map((name) => h("input", { type: "date", name, value: values[name], max: "9999-12-31" }));
    const [, first, last] = /^(\d{4})-01-01 (\d{4})-12-31$/.exec(`${from.value} ${to.value}`) ?? [];
    const year = h("input", { value: first === last ? first : `${first}-${last}`, placeholder: "2015", maxlength: 11, oninput: takeYear });
    const remark = h("span.sub", { role: "status" });
    function takeYear() {
      const [, start, end = start] = /^\s*([1-9]\d{3})\s*(?:[-–]\s*([1-9]\d{3})\s*)?$/.exec(year.value) ?? [];
      fill(remark, year.value.trim() && !start && badge("Not applied", "warn"));
      const days = start ? [`${start}-01-01`, `${end}-12-31`] : ["", ""];
      if (String(days) === String([from.value, to.value])) return;
      [from.value, to.value] = days;
      set({ published_from: from.value, published_to: to.value });
    }
    for (const day of [from, to]) day.addEventListener("input", () => ((year.value = ""), fill(remark)));
    return [h("div", field("Year", year), remark), bound("Published from", from), bound("Published until", to)];
  }

  const languages = (models) =>
    [...new Set(models.flatMap((model) => model.languages))]
      .map((code) => [code, languageName(code)])
      .sort((a, b) => a[1].localeCompare(b[1]));
  return {
    search: () => bound("Search", h("input", { type: "search", name: "q", value: values.q, maxlength: 500, placeholder: "Words, citation or number" })),
    dates,
    choice: (title, name, options) => bound(title, choice(name, options, values[name])),
    language: () => fromModels("Language", "language", "All", languages),
    model: () => fromModels("Model", "model", "All", (models) => models.map((model) => [model.name, model.name])),
    label,
  };
}

export function conditionsOf(values) {
  const names = ["q", "label", "language", "model", "published_from", "published_to"];
  return Object.fromEntries(names.filter((name) => values[name]).map((name) => [name, values[name]]));
}
