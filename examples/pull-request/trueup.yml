# Plans on a pull request, and carries out that very plan when it is merged. It needs:
#   - this file as .github/workflows/trueup.yml, and your manifests in k8s/
#   - in both "uses:" lines, in place of OWNER/trueup@v0.1.0, a public GitHub repository that holds trueup,
#     such as your fork, and the tag of a release there that has the executables
#   - the environments "plan" and "production", each with a secret KUBECONFIG, for the two accounts that these print:
#       trueup rbac --name plan --plan-only -R -f k8s --stack shop/web
#       trueup rbac --name deploy -R -f k8s --stack shop/web
name: trueup

on:
  pull_request:
    branches: [main]
    paths: ["k8s/**"]
  push:
    branches: [main]
    paths: ["k8s/**"]

permissions: {}

jobs:
  plan:
    # A fork gets no secrets.
    if: github.event_name == 'pull_request' && github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-24.04
    # Its account cannot write, but it can read the namespace's Secrets.
    environment: plan
    concurrency:
      group: trueup-plan-${{ github.event.pull_request.number }}
      cancel-in-progress: true
    permissions:
      contents: read
      pull-requests: write
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Plan and comment
        uses: OWNER/trueup@v0.1.0
        with:
          command: plan
          args: -R -f k8s --stack shop/web --out web.plan
          kubeconfig: ${{ secrets.KUBECONFIG }}
      - uses: actions/upload-artifact@v4
        with:
          name: plan
          path: web.plan
          if-no-files-found: error
          overwrite: true

  run:
    if: github.event_name == 'push'
    runs-on: ubuntu-24.04
    environment: production
    concurrency: trueup-run
    permissions:
      actions: read
      contents: read
      pull-requests: read
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Fetch the plan of the pull request's last commit
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          head=$(gh api "repos/$GITHUB_REPOSITORY/commits/$GITHUB_SHA/pulls" --jq '.[0].head.sha // empty')
          id=$(gh run list --workflow "$GITHUB_WORKFLOW" --event pull_request --status success \
            --commit "${head:?this commit came from no pull request}" --json databaseId --jq '.[0].databaseId // empty')
          gh run download "${id:?the pull request has no saved plan}" --name plan
      - name: Run the plan, unless it is stale
        uses: OWNER/trueup@v0.1.0
        with:
          command: run
          args: web.plan --wait --lock-timeout 5m
          kubeconfig: ${{ secrets.KUBECONFIG }}
