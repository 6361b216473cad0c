name: Release

on:
  push:
    tags: ['v*']

permissions:
  contents: read

env:
  REGISTRY: ghcr.io

jobs:
  tag:
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    outputs:
      version: ${{ steps.check.outputs.version }}
      image: ${{ steps.check.outputs.image }}
    steps:
      - uses: actions/checkout@v5
        with: { persist-credentials: false }
      - name: Check the tag
        id: check
        # A repository's name may have capitals, and an image's may not.
        run: |
          version=$(.github/release/check-tag.sh "$GITHUB_REF_NAME")
          echo "version=$version" >> "$GITHUB_OUTPUT"
          echo "image=$REGISTRY/${GITHUB_REPOSITORY,,}" >> "$GITHUB_OUTPUT"

  ci:
    needs: tag
    uses: ./.github/workflows/ci.yaml

  images:
    needs: [tag, ci]
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions:
      contents: read
      packages: write
      id-token: write
      attestations: write
    strategy:
      matrix:
        include:
          - { target: controller, suffix: '' }
          - { target: trace, suffix: -trace }
    steps:
      - uses: actions/checkout@v5
        with: { persist-credentials: false }
      - uses: docker/setup-qemu-action@v3
        with: { platforms: arm64 }
      - uses: docker/setup-buildx-action@v3
      - uses: docker/login-action@v3
        with:
          registry: ${{ env.REGISTRY }}
          username: ${{ github.actor }}
          password: ${{ github.token }}
      - uses: docker/build-push-action@v6
        id: build
        with:
          context: .
          target: ${{ matrix.target }}
          platforms: linux/amd64,linux/arm64
          push: true
          tags: ${{ needs.tag.outputs.image }}:${{ needs.tag.outputs.version }}${{ matrix.suffix }}
          labels: |
            org.opencontainers.image.source=${{ github.server_url }}/${{ github.repository }}
            org.opencontainers.image.revision=${{ github.sha }}
            org.opencontainers.image.version=${{ needs.tag.outputs.version }}
      - uses: actions/attest-build-provenance@v3
        with:
          subject-name: ${{ needs.tag.outputs.image }}
          subject-digest: ${{ steps.build.outputs.digest }}
          push-to-registry: true

  # A single executable is a copy of the Node that builds it, so each is built and started on its own platform.
  binaries:
    needs: [tag, ci]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 15
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15-intel, macos-15]
    steps:
      - uses: actions/checkout@v5
        with: { persist-credentials: false }
      - uses: actions/setup-node@v5
        with: { node-version: 24, package-manager-cache: false }
      - run: make binary
      - run: .github/release/archive.sh "$RUNNER_TEMP/archive"
      - uses: actions/upload-artifact@v4
        with:
          name: binary-${{ matrix.runner }}
          path: ${{ runner.temp }}/archive
          if-no-files-found: error

  # After the images, so that no published chart names one that is not there.
  publish:
    needs: [tag, images, binaries]
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      contents: write
      packages: write
      id-token: write
      attestations: write
    env:
      IMAGE: ${{ needs.tag.outputs.image }}
      VERSION: ${{ needs.tag.outputs.version }}
    steps:
      - uses: actions/checkout@v5
        with: { persist-credentials: false }
      - uses: actions/setup-node@v5
        with: { node-version: 24, package-manager-cache: false }
      - uses: azure/setup-helm@v4
        with: { version: v4.2.0 }
      # helm reads Docker's credentials too.
      - uses: docker/login-action@v3
        with:
          registry: ${{ env.REGISTRY }}
          username: ${{ github.actor }}
          password: ${{ github.token }}
      - run: make build
      - uses: actions/download-artifact@v5
        with:
          pattern: binary-*
          merge-multiple: true
          path: ${{ runner.temp }}/release
      - name: Package
        run: |
          .github/release/plugins.sh "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" "$RUNNER_TEMP/release"
          .github/release/package.sh "$IMAGE" "$RUNNER_TEMP/release"
      - name: Push the chart
        id: chart
        # Naming the shell sets pipefail.
        shell: bash
        run: |
          helm push "$RUNNER_TEMP/release/rendergate-$VERSION.tgz" "oci://$IMAGE/charts" 2>&1 | tee "$RUNNER_TEMP/pushed"
          grep '^Digest: ' "$RUNNER_TEMP/pushed" | sed 's/^Digest: /digest=/' >> "$GITHUB_OUTPUT"
      - uses: actions/attest-build-provenance@v3
        with:
          subject-name: ${{ env.IMAGE }}/charts/rendergate
          subject-digest: ${{ steps.chart.outputs.digest }}
          push-to-registry: true
      - uses: actions/attest-build-provenance@v3
        with:
          subject-checksums: ${{ runner.temp }}/release/checksums.txt
      - name: Create the release
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
          PRERELEASE: ${{ contains(needs.tag.outputs.version, '-') }}
        run: |
          gh release create "$GITHUB_REF_NAME" "$RUNNER_TEMP"/release/* --verify-tag --prerelease="$PRERELEASE" --generate-notes \
            --notes "Images: \`$IMAGE:$VERSION\` and \`$IMAGE:$VERSION-trace\`. Chart: \`oci://$IMAGE/charts/rendergate\`."
