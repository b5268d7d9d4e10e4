# What the jobs run in under `--sdm conda`. Snakemake itself, and the library, come from outside it.
# The versions are pinned and the builds are not, so that conda-forge can pick the CUDA build of PyTorch where it
# sees a driver. On a login node, set CONDA_OVERRIDE_CUDA.
channels:
  - conda-forge
dependencies:
  - python =3.13.16
  - filelock =4.2.0
  - huggingface_hub =1.32.0
  - jinja2 =3.1.6
  - matplotlib-base =3.11.2
  - networkx =3.7
  - nltk =3.10.3
  - numpy =2.5.4
  - open-clip-torch =3.3.0
  - openpyxl =3.1.5
  - pandas =3.0.6
  - pillow =12.3.0
  - pillow-heif =1.3.0
  - pooch =1.9.0
  - pydantic =2.13.4
  - pytorch =2.10.0
  - pyyaml =6.0.3
  - requests =2.34.2
  - safetensors =0.7.0
  - scikit-learn =1.9.1
  - scipy =1.18.1
  - seaborn-base =0.13.2
  - timm =1.0.27
  - torchvision =0.25.0
  - tqdm =4.70.1
  - transformers =5.9.0
  - urllib3 =2.8.0
