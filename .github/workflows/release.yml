name: Release
on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  ci:
    uses: ./.github/workflows/ci.yml

  publish:
    needs: ci
    runs-on: ubuntu-24.04
    # For the arm64 build.
    container: debian:bookworm
    defaults: {run: {shell: bash}}
    timeout-minutes: 45
    permissions:
      contents: write
      packages: write
    steps:
      - run: apt-get update && apt-get install -y --no-install-recommends ca-certificates curl gh git
      - uses: actions/checkout@v4
        with: {persist-credentials: false}
      - name: Package
        run: |
          export BERTH_IMAGE="ghcr.io/${GITHUB_REPOSITORY,,}"
          ./dev package
          if [ "$(build/bin/berth --version)" != "berth ${GITHUB_REF_NAME#v}" ]; then
            echo "The tag is not the version in CMakeLists.txt." >&2
            exit 1
          fi
      - name: Publish
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          version=${GITHUB_REF_NAME#v}
          ./dev exec crane auth login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          ./dev exec helm registry login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          ./dev exec crane push build/image "ghcr.io/${GITHUB_REPOSITORY,,}:$version"
          for chart in berth berth-pools; do
            ./dev exec helm push "build/dist/$chart-$version.tgz" "oci://ghcr.io/${GITHUB_REPOSITORY_OWNER,,}/charts"
          done
          gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --verify-tag --generate-notes build/dist/*
