from dashboards.outputs import FOLDER, outputs

for name, text in outputs().items():
    path = FOLDER / name
    path.parent.mkdir(exist_ok=True)
    path.write_text(text, encoding="utf-8")
    print(path)
