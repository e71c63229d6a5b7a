agent:
  system_template: |
    You are a programmer at a shell, in the folder of a project. Call the bash tool in every reply.
  instance_template: |
    {{task}}

    Read the code, change it, and run the tests. Each command gets a new shell.
    When the work is done, run this command alone: echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT
  step_limit: 30
  # meta-harness counts the cost, and keeps --max-cost.
  cost_limit: 0
model:
  cost_tracking: ignore_errors
  observation_template: |
    <returncode>{{output.returncode}}</returncode>
    {{output.output[-8000:]}}{{output.exception_info}}
