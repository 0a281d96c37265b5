// The API's reference, drawn from its OpenAPI schema.

const METHOD_BADGES = { get: "word", post: "good", delete: "bad" };
const schemaName = (schema) => schema.$ref.split("/").at(-1);

function typeText(schema) {
  if (schema.$ref) return schemaName(schema).replace(/^Page_.*?(\w+?)_$/, "Page of $1");
  if (schema.anyOf) return schema.anyOf.map(typeText).join(" or ");
  if (schema.enum) return schema.enum.map((each) => JSON.stringify(each)).join(" or ");
  return schema.items ? `list of ${typeText(schema.items)}` : (schema.type ?? "any");
}

function fieldTable(heading, fields) {
  return fields.length > 0 && table(fields, [
    [heading, (each) => [element("code", each.name), each.required && element("span.quiet", " required")], "lead"],
    ["Type", (each) => typeText(each.schema), "bare wrap"],
    ["Meaning", (each) => withCode(each.description), "bare wrap"],
  ]);
}

const fieldsOf = ({ properties = {}, required = [] }) =>
  Object.entries(properties).map(([name, schema]) => ({ name, schema, description: schema.description, required: required.includes(name) }));

function operationDetails({ method, path, description, parameters = [], requestBody, responses }, schemas) {
  const schemaOf = ({ content }) => content["application/json"].schema, [code, answer] = Object.entries(responses)[0];
  return element("details",
    element("summary", badge(METHOD_BADGES[method], method.toUpperCase()), element("code", path), element("span.quiet", withCode(description))),
    fieldTable("Parameter", parameters),
    requestBody && fieldTable("Field of the body", fieldsOf(schemas[schemaName(schemaOf(requestBody))])),
    element("p", `Answers ${code} with `, element("code", typeText(schemaOf(answer)))));
}

function referenceScreen() {
  const reference = loaded(async () => {
    const { tags, paths, components: { schemas } } = await request("GET", "/openapi.json");
    const operations = Object.entries(paths).flatMap(([path, methods]) => Object.entries(methods).map(([method, each]) => ({ ...each, method, path })));
    const types = Object.entries(schemas).map(([name, schema]) => element("details",
      element("summary", element("code", typeText({ $ref: name }))), schema.description && element("p", withCode(schema.description)), fieldTable("Field", fieldsOf(schema))));
    const cards = tags.map(({ name }) =>
      card(name[0].toUpperCase() + name.slice(1), operations.filter((each) => each.tags[0] === name).map((each) => operationDetails(each, schemas))));
    return [...cards, card("Types", types)];
  }, element("div.stack"));
  const head = element("div", element("h1", "API"), element("p.quiet", withCode("JSON over HTTP. A refusal has a 4xx status and an `error` that names the cause. The schema is at `/openapi.json`.")));
  return { title: "API", refresh: () => reference.querySelector("details") || reference.refresh(), parts: [head, reference] };
}
