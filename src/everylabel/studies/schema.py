"""Prints the JSON schema of study files, for editors that complete and check YAML."""

import json
from typing import Any

from everylabel.studies.settings import Study


def study_schema() -> dict[str, Any]:
    schema = Study.model_json_schema()
    del schema["required"]  # the name comes from the file's
    entry = schema["properties"]["datasets"]["patternProperties"]
    for pattern, experiment in entry.items():
        entry[pattern] = {"anyOf": [experiment, {"type": "null"}]}
    return schema


if __name__ == "__main__":
    print(json.dumps(study_schema(), indent=1, ensure_ascii=False))
