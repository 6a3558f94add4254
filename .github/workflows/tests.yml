# Runs the tests on Linux as .ci/run does, and on real Windows and macOS with conda-forge's QGIS.
name: Tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  linux:
    runs-on: ubuntu-latest
    container: debian:12
    timeout-minutes: 60
    steps:
      - run: apt-get update -qq && apt-get install -y -qq git make python3 python3-venv
      - uses: actions/checkout@v4
      - run: .ci/run

  windows-and-macos:
    strategy:
      fail-fast: false
      matrix:
        system: [windows-latest, macos-latest]
    runs-on: ${{ matrix.system }}
    timeout-minutes: 90
    defaults:
      run:
        shell: bash -el {0}
    env:
      OMP_WAIT_POLICY: passive
      QT_QPA_PLATFORM: offscreen
    steps:
      # The folder is the Python package and the plugin, so it must have their name.
      - uses: actions/checkout@v4
        with:
          path: plugins/flowsim
      # conda-forge has no PostGIS for Windows, and the tests that need it skip without it.
      - run: grep -v postgis plugins/flowsim/environment.yml > environment.yml
      - uses: mamba-org/setup-micromamba@v2
        with:
          environment-file: environment.yml
          init-shell: bash
          cache-environment: true
      - name: Install the test tools and enable the plugin
        run: |
          python -m pip install -r plugins/flowsim/tests/requirements.txt
          python -m pip install --no-deps -e plugins/flowsim
          mkdir -p profile/profiles/default/QGIS profile/profiles/default/qgis.org
          for folder in QGIS qgis.org; do
            printf '[PythonPlugins]\nflowsim=true\n' > "profile/profiles/default/$folder/QGIS3.ini"
          done
      - name: Test
        working-directory: plugins/flowsim
        env:
          QGIS_PLUGINPATH: ${{ github.workspace }}/plugins
          QGIS_CUSTOM_CONFIG_PATH: ${{ github.workspace }}/profile
        run: PROJ_NETWORK=OFF python -m pytest -q -n auto --dist loadfile tests/core tests/systems tests/qgis
