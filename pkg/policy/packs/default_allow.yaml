policy: default_allow
description: >-
  Keeps the default at allow beside the files in the user's policy folder. A file that
  states a stricter default wins.
default: allow
