# Each stack deploys in the GitHub environment of its name. Give that required reviewers: they are the approval.
name: Up

on:
  workflow_dispatch:
    inputs:
      stack:
        description: The stack to deploy
        type: environment
        required: true

permissions:
  contents: read

concurrency:
  group: up-${{ inputs.stack }}

jobs:
  up:
    if: github.ref_name == github.event.repository.default_branch
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    environment: ${{ inputs.stack }}
    permissions:
      actions: read
      contents: read
      id-token: write
    env:
      STACK: ${{ inputs.stack }}
      PULUMI_BACKEND_URL: ${{ vars.PULUMI_BACKEND_URL }}
    steps:
      - name: Refuse an environment that nobody has to approve
        # Private repositories have required reviewers only with GitHub Enterprise.
        if: vars.ALLOW_UNREVIEWED_UP != 'true'
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          gh api "repos/$GITHUB_REPOSITORY/environments/$STACK" \
            | jq --exit-status 'any(.protection_rules[]; .type == "required_reviewers")'
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: ./.github/actions/sign-in
        with:
          client-id: ${{ vars.AZURE_CLIENT_ID }}
          tenant-id: ${{ vars.AZURE_TENANT_ID }}
          subscription-id: ${{ vars.AZURE_SUBSCRIPTION_ID }}
      - run: pulumi up --stack "$STACK" --yes --non-interactive --suppress-outputs
