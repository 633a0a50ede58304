"""The fields of the kinds that `rollcall check` knows, as a real API server describes them.

Each line is a type and its fields, as NAME=TYPE. A type may be a list of another (`[]`), a map (`{}`), or a choice
(`|A|B`). The lines for `apiVersion` list each group's kinds, and lead from those that are checked to their types.
"""

from rig.api import Api, Object
from rig.control_plane import ControlPlane
from rig.processes import ROOT

PATH = ROOT / "diagnosis/validity/api_schema.txt"
CHECKED = {
    "v1": ["Service", "Pod", "ConfigMap", "PersistentVolumeClaim"],
    "apps/v1": ["StatefulSet", "Deployment", "ReplicaSet", "DaemonSet"],
    "batch/v1": ["Job", "CronJob"],
    "networking.k8s.io/v1": ["NetworkPolicy"],
    "policy/v1": ["PodDisruptionBudget"],
    "discovery.k8s.io/v1": ["EndpointSlice"],
}
OPAQUE = {"Quantity": "quantity", "IntOrString": "port", "Time": "string", "FieldsV1": "any"}


def describe(api: Api) -> str:
    types: dict[str, Object] = {}
    lines: dict[str, str] = {}

    def type_of(field: Object) -> str:
        if reference := field.get("allOf", [field])[0].get("$ref"):
            return add(reference.rsplit(".", 1)[1])
        if field["type"] == "array":
            return "[]" + type_of(field["items"])
        if field["type"] == "object":
            return "{}" + type_of(field["additionalProperties"])
        return "|".join(["", *filter(None, field["enum"])]) if "enum" in field else str(field["type"])

    def add(name: str) -> str:
        if name not in lines and name not in OPAQUE:
            lines[name] = ""
            fields = types[name].get("properties", {}).items()
            lines[name] = " ".join(f"{key}={'any' if key == 'status' else type_of(each)}" for key, each in fields)
        return OPAQUE.get(name, name)

    for version, kinds in CHECKED.items():
        root = f"/api/{version}" if version == "v1" else f"/apis/{version}"
        schemas = api.request("GET", f"/openapi/v3{root}")["components"]["schemas"]
        types |= {name.rsplit(".", 1)[1]: schema for name, schema in schemas.items()}
        served = sorted({each["kind"] for each in api.request("GET", root)["resources"] if "/" not in each["name"]})
        lines[version] = " ".join(f"{kind}={add(kind) if kind in kinds else 'any'}" for kind in served)
    body = "".join(f"{name} {fields}".strip() + "\n" for name, fields in sorted(lines.items()))
    return f'// Written by tools/api-schema. The format is described in tools/rig/schema.py.\nR"(\n{body})"\n'


if __name__ == "__main__":
    with ControlPlane() as plane:
        PATH.write_text(describe(plane.api))
