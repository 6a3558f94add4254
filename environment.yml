# The development environment: real QGIS, the libraries FlowSim uses, and the test tools.
name: flowsim
channels:
  - conda-forge
dependencies:
  - python >=3.11,<3.13
  - qgis >=3.44,<3.45
  # An older sqlite can be solved beside a newer libsqlite, and qgis_process then fails to start.
  - sqlite >=3.46
  - numpy >=1.24
  - scipy >=1.11
  - pandas >=2.1
  - charset-normalizer >=3.0
  - geopandas >=1.0
  - pyarrow >=14
  - pyogrio >=0.10
  - xgboost >=2.1 cpu*
  - scikit-learn >=1.4
  - joblib >=1.4
  - statsmodels >=0.14
  - matplotlib-base >=3.8
  - jinja2 >=3.1
  - pytables >=3.9
  - openpyxl >=3.1
  - postgis >=3.4
  - distributed >=2024.1
  - pip
  - setuptools >=69
  - pytest >=8
  - pytest-xdist >=3.5
  - ruff >=0.6
  - mypy >=1.11
