name: trueup
description: Plan a change to a Kubernetes cluster and comment it on the pull request, run a saved plan, or sync.

inputs:
  command:
    description: plan, run or sync. A sync does not ask.
    required: true
  args:
    description: The command's arguments, apart by white space. Quotes group words, and nothing is expanded.
    default: ""
  kubeconfig:
    description: The text of a kubeconfig. Without it, the job's own KUBECONFIG or ~/.kube/config applies.
    default: ""
  working-directory:
    description: The folder to run in.
    default: "."
  comment:
    description: Whether a plan on a pull request becomes a comment, which takes the right pull-requests write.
    default: "true"
  comment-key:
    description: Keeps apart the comments of plans that have the same job, folder and arguments.
    default: ${{ strategy.job-index }}
  github-token:
    description: The token that writes the comment.
    default: ${{ github.token }}
  base-url:
    description: Where the archives and checksums.txt of a release are. By default, at this action's own release.
    default: ""

outputs:
  exit-code:
    description: trueup's exit code.
    value: ${{ steps.trueup.outputs.exit-code }}
  plan:
    description: The path of a plan's Markdown.
    value: ${{ steps.trueup.outputs.plan }}

# Inputs reach the scripts as variables, so that no shell reads them as code.
runs:
  using: composite
  steps:
    - name: Install trueup
      shell: bash
      env:
        BASE_URL: ${{ inputs.base-url }}
        ACTION_REPOSITORY: ${{ github.action_repository }}
      run: bash "$GITHUB_ACTION_PATH/action/install.sh"

    - name: Run trueup
      id: trueup
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        COMMAND: ${{ inputs.command }}
        ARGS: ${{ inputs.args }}
        COMMENT: ${{ inputs.comment }}
        KUBECONFIG_TEXT: ${{ inputs.kubeconfig }}
      run: bash "$GITHUB_ACTION_PATH/action/run.sh"

    - name: Comment, also on a plan that failed or is blocked
      if: ${{ !cancelled() && steps.trueup.outputs.plan && inputs.comment == 'true' && github.event.pull_request.number }}
      shell: bash
      env:
        PLAN: ${{ steps.trueup.outputs.plan }}
        NUMBER: ${{ github.event.pull_request.number }}
        SUBJECT: ${{ github.workflow }} ${{ github.job }} ${{ inputs.comment-key }} ${{ inputs.working-directory }} ${{ inputs.args }}
        TOKEN: ${{ inputs.github-token }}
      run: bash "$GITHUB_ACTION_PATH/action/comment.sh"
