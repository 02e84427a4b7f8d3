name: Bug report
description: A number is wrong or missing, or a command fails. 数字有误、缺失，或命令出错。
labels: [bug]
body:
  - type: textarea
    id: request
    attributes:
      label: What did you ask for?
      description: Give the command, the Python call or the MCP tool call. 可以用中文填写。
      placeholder: crossquote history 600519.SH --start 2024-01-01 --end 2024-12-31
    validations:
      required: true
  - type: textarea
    id: answer
    attributes:
      label: What came back?
      description: Paste the whole answer with its warnings, or the error. `--format json` gives every detail.
      render: text
    validations:
      required: true
  - type: textarea
    id: expected
    attributes:
      label: What did you expect?
      description: For a wrong number, give the right one and where it is published, such as the exchange's notice.
    validations:
      required: true
  - type: textarea
    id: recording
    attributes:
      label: What do the vendors send you?
      description: |
        Run `crossquote doctor --deep --record replies`. Paste what it prints, and attach the folder `replies` as a zip file.
        Keys, tokens and your home folder are taken out of both. The folder holds vendors' replies, so read their terms first.
  - type: input
    id: version
    attributes:
      label: Versions
      description: Give the output of `crossquote --version` and `python --version`, and your operating system.
    validations:
      required: true
