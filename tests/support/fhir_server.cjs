// A FHIR R4 server in memory, from Medplum's validator and transaction processor. It prints its port.

const http = require("node:http");
const core = require("@medplum/core");
const { readJson } = require("@medplum/definitions");
const { FhirRouter, MemoryRepository, makeSimpleRequest } = require("@medplum/fhir-router");

for (const name of ["types", "resources"]) core.indexStructureDefinitionBundle(readJson(`fhir/r4/profiles-${name}.json`));
core.indexSearchParameterBundle(readJson("fhir/r4/search-parameters.json"));
const [router, repository] = [new FhirRouter(), new MemoryRepository()];

async function answer(request) {
  const text = Buffer.concat(await request.toArray()).toString();
  const body = text ? JSON.parse(text) : undefined;
  const issues = body ? [body, ...body.entry.map(({ resource }) => resource)].flatMap((each) => core.validateResource(each)) : [];
  // The validator throws at an error. It also warns of every urn:uuid reference, since it does not resolve them.
  const warnings = issues.filter(({ details }) => !details.text.startsWith('Invalid reference: got "urn:uuid:'));
  if (warnings.length) return [422, { resourceType: "OperationOutcome", issue: warnings }];
  const [outcome, resource] = await router.handleRequest(makeSimpleRequest(request.method, request.url, body), repository);
  return [core.getStatus(outcome), resource ?? outcome];
}

const server = http.createServer(async (request, response) => {
  const [status, resource] = await answer(request).catch((error) => [400, core.normalizeOperationOutcome(error)]);
  response.writeHead(status, { "Content-Type": "application/fhir+json" }).end(JSON.stringify(resource));
});
server.listen(0, "127.0.0.1", () => console.log(server.address().port));
