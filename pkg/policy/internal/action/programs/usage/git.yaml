# Git.

- program: git
  options: >-
    -C=dir -c=setting --config-env=code --git-dir=read --work-tree=dir --namespace= --exec-path?code
    --attr-source= -p,--paginate -P,--no-pager --bare --no-replace-objects --no-optional-locks --no-advice
    --no-lazy-fetch --literal-pathspecs --glob-pathspecs --noglob-pathspecs --icase-pathspecs
  traits: [own-options, abbreviates]

- program: git *
  options: --output=write
  run: git-alias

- program: >-
    hub, git-reset, git-checkout, git-restore, git-switch, git-clean, git-stash, git-reflog, git-gc, git-prune,
    git-push, git-filter-branch, git-filter-repo
  operands: rest
  run: git-renamed

- program: >-
    git status|log|show|diff|fetch|pull|branch|remote|tag|rev-parse|rev-list|ls-files|checkout|switch|restore|clean
  options: --output=write
  traits: keeps-tree

- program: git log, git show, git diff, git shortlog, git rev-list, git blame
  options: >-
    -n,--max-count= -S= -G= -L= --grep= --author= --committer= --since,--after= --until,--before=
    --format,--pretty? --output=write

- program: git grep
  options: >-
    -e,--regexp=pattern -f,--file=patternfile -A,--after-context= -B,--before-context= -C,--context=
    -m,--max-count= -O,--open-files-in-pager?shell
  operands: pattern guess...

- program: git commit
  options:
    - &message -m,--message= -F,--file=read
    - >-
      -C,--reuse-message,-c,--reedit-message= -t,--template=read --author= --date= --fixup= --squash= --trailer=
      -S,--gpg-sign? -u,--untracked-files? -n,--no-verify --amend -a,--all

- program: git merge, git notes
  options:
    - *message
    - -s,--strategy= -X,--strategy-option= --no-verify
  operands: text...

- program: git tag
  options:
    - *message
    - -u,--local-user= -d,--delete -f,--force
  operands: text...

- program: git stash
  options: -m,--message=

- program: git branch
  options: -d,--delete -D -f,--force -u,--set-upstream-to= --format= --sort=
  operands: text...

- program: git switch
  options: -c,--create,-C,--force-create= -f,--force --discard-changes --orphan= --conflict=
  operands: text...

- program: git reset
  options: --hard --soft --mixed --merge --keep --pathspec-from-file=read

- program: git config
  options: -f,--file=write --global --system --local
  operands: text...
  run: git-config

- program: git rebase
  options: -x,--exec=shell --onto= -s,--strategy= -X,--strategy-option=
  operands: text...

- program: git difftool
  options: -x,--extcmd=shell -t,--tool=

- program: git filter-branch
  options: >-
    --tree-filter,--index-filter,--env-filter,--msg-filter,--commit-filter,--parent-filter,--setup=shell
    -f,--force

- program: git bisect run
  operands: command

- program: git submodule foreach
  options: --recursive -q,--quiet
  operands: line

- program: git checkout|co
  options: -b,-B,--orphan= -f,--force --conflict= --pathspec-from-file=read
  operands: text...
  run: git-checkout

- program: git rev-parse
  operands: text...
  run: git-top

- program: git restore
  options: -s,--source= -S,--staged -W,--worktree --conflict= --pathspec-from-file=read
  operands: write...
  traits: recurses

- program: git rm
  options: -r:recursive -f,--force -n,--dry-run,--cached:query
  operands: delete...

- program: git mv
  options: -n,--dry-run:query
  operands: move... target
  traits: recurses

- program: git clean
  options: -f,--force -e,--exclude= -n,--dry-run:query
  operands: delete...
  traits: [recurses, from-here]

- program: git init
  options: -b,--initial-branch= --template=read
  operands: write

- program: git archive
  options: -o,--output=write --remote=repo --format= --prefix=

- program: git worktree add
  options: -b,-B= --reason=
  operands: write text
  traits: recurses

- program: git worktree remove
  options: -f,--force
  operands: delete
  traits: recurses

- program: git push
  options: >-
    -f,--force --force-with-lease? --force-if-includes -d,--delete --mirror --prune --all,--branches --tags --follow-tags
    --no-verify -n,--dry-run -u,--set-upstream -o,--push-option= --repo=repo --receive-pack,--exec=shell
  operands: repo text...
  traits: connects

- program: git fetch, git pull, git ls-remote
  options:
    - &transport --upload-pack,--receive-pack,--exec=shell --depth= -o,--server-option= -j,--jobs=
    - -f,--force -s,--strategy= -X,--strategy-option=
  operands: repo text...
  traits: connects

- program: git clone
  options:
    - *transport
    - -u=shell -b,--branch= --origin= -c,--config=setting --filter= --reference,--template=read
  operands: repo write
  traits: [connects, recurses]

- program: git submodule add
  options: -b,--branch= --name=
  operands: repo write
  traits: [connects, recurses]

- program: git remote add, git remote set-url
  options: -t= -m=
  operands: text repo
