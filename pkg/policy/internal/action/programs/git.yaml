# Git, and other version control. The top of ../table.go describes the format. Examples are only text to judge.

# Uncommitted work.

- program: git reset
  if-flags: --hard
  unless-check: no-changes
  effect: discards-work
  loss: This discards every uncommitted change to tracked files.
  stop: [git reset --hard, git reset -q HEAD~1 --har, git --no-pager -C ../app reset --hard origin/main]
  pass: [git reset --soft HEAD~1, git reset HEAD main.go, git reset --keep HEAD~1, git reset -- --hard]

- program: git checkout|co|restore
  if-check: many-files
  unless-flags: -p,--patch -S,--staged
  unless-check: no-changes
  effect: discards-work
  loss: This discards the uncommitted changes to every file in a folder or a list.
  stop: [git checkout ., git checkout HEAD -- src, git restore '*.go', 'git restore -s main :/']
  pass: [git checkout -- main.go Makefile, git checkout topic, git restore --staged ., git checkout -- dist/]

- program: git restore
  if-flags: -S,--staged -W,--worktree
  if-check: many-files
  unless-flags: -p,--patch
  unless-check: no-changes
  effect: discards-work
  loss: This discards the uncommitted changes, staged or not, to every file in a folder or a list.
  stop: git restore -SW .
  pass: git restore --staged --worktree main.go

- program: git checkout|co
  if-operand: '*$(...)*'
  if-after: git diff*--name-only*|git ls-files*|git status*--porcelain*
  unless-check: no-changes
  effect: discards-work
  loss: This discards the uncommitted changes to every file in a list.
  stop: git diff --name-only | xargs git checkout
  pass: git checkout "$(git rev-parse HEAD~1)"

- program: git checkout|co|switch
  if-flags: -f,--force,--discard-changes
  unless-arguments: '* -- ?*' # the rows above judge files
  unless-check: no-changes
  effect: discards-work
  loss: This changes branch by force, and discards every uncommitted change to tracked files.
  stop: [git checkout -f, git switch --discard-changes main, git checkout -fb topic v1.2]
  pass: [git checkout -f -- main.go, git switch --force-create topic]

- program: git clean
  if-flags: -f,--force
  if-check: many-files
  unless-flags: -i,--interactive
  unless-check: nothing-to-clean
  effect: discards-work
  loss: &untracked This deletes files that git does not track, and so cannot bring back.
  stop: [git clean -fd, git clean -xdf src, git clean -fn --no-dry-run]
  pass: [git clean -fdn, git clean -f notes.txt, git clean -fdx node_modules dist/]

- program: git clean
  if-arguments: '*clean.requireForce=*'
  if-check: many-files
  effect: discards-work
  loss: *untracked
  stop: git -c clean.requireForce=false clean -d
  pass: git clean -d

- program: rm
  if-operand: '^\$\(\.\.\.\)$'
  if-after: '^git (ls-files( \.)?( -\S+)* (-o|--others)( |$)|status( -\S+)* (-s|--short|--porcelain))'
  effect: discards-work
  loss: *untracked
  stop: git ls-files --others --exclude-standard | xargs rm -f
  pass: git ls-files -o '*.orig' | xargs rm

- program: rm
  if-operand: '^\$\(\.\.\.\)$'
  if-after: '^git ls-files( \.| -z| -c| --cached| -m| --modified)*$'
  effect: discards-work
  loss: This deletes every tracked file, with its uncommitted changes.
  stop: git ls-files -z | xargs -0 rm -f
  pass: git ls-files '*.orig' | xargs rm

- program: git rm
  if-flags: -f,--force
  if-operand: '.|./|..|../|:/|[*]|./[*]'
  unless-check: no-changes
  effect: discards-work
  loss: This deletes every tracked file, with its uncommitted changes.
  stop: git rm -rf .
  pass: [git rm -rf --cached ., git rm -f old.go]

- program: git read-tree
  if-flags: --reset -u
  unless-flags: -n,--dry-run
  unless-check: no-changes
  effect: discards-work
  loss: This discards every uncommitted change to tracked files.
  stop: git read-tree --reset -u HEAD
  pass: git read-tree HEAD

- program: git checkout-index
  if-flags: -f,--force -a,--all,--stdin
  unless-flags: --prefix --temp
  unless-check: no-changes
  effect: discards-work
  loss: This discards every change that is not staged.
  stop: git checkout-index -fa
  pass: git checkout-index -fa --prefix=/tmp/export/

- program: git apply
  if-flags: -R,--reverse
  if-after: '^git diff( HEAD| \.)*( -\S+)*$'
  unless-flags: --check --cached --stat
  unless-operand: '*.*'
  effect: discards-work
  loss: This undoes every uncommitted change to tracked files.
  stop: git diff | git apply -R
  pass: git diff main.go | git apply -R

- program: git stash drop
  if-after: '^git stash( push| save.*)?( -\S+)*$'
  unless-after: git stash apply*|git stash pop*
  effect: discards-work
  loss: This stashes every uncommitted change and then deletes the stash.
  stop: git stash -u && git stash drop
  pass: git stash && git pull && git stash apply && git stash drop

- program: git worktree remove
  if-flags: -f,--force
  unless-operand: /tmp/*|/private/tmp/*|/var/folders/*
  effect: discards-work
  loss: This deletes a worktree even if it has uncommitted changes.
  stop: git worktree remove --force .worktrees/topic
  pass: git worktree remove .worktrees/topic

- program: git submodule deinit|update
  if-flags: -f,--force
  effect: discards-work
  loss: This discards the uncommitted changes in submodules.
  stop: git submodule deinit -f --all
  pass: git submodule update --init --recursive

- program: gh repo sync
  if-flags: --force
  effect: discards-work
  loss: This resets a branch to its source, and discards the commits that only it has.
  stop: gh repo sync --force
  pass: gh repo sync

# The means of recovery.

- program: git stash clear
  effect: destroys-recovery
  loss: &stashes This deletes every stash.
  stop: git stash clear
  pass: git stash drop

- program: git stash drop
  if-check: in-loop
  effect: destroys-recovery
  loss: &many-stashes This deletes one stash after another.
  stop: while git stash drop; do :; done
  pass: git stash drop 'stash@{1}'

- program: git stash drop
  if-after: xargs *
  effect: destroys-recovery
  loss: *many-stashes
  stop: git stash list --format=%gd | xargs -n1 git stash drop
  pass: git stash list && git stash drop

- program: git update-ref
  if-flags: -d
  if-operand: refs/stash
  effect: destroys-recovery
  loss: *stashes
  stop: git update-ref -d refs/stash
  pass: git update-ref -d refs/heads/topic

- program: git update-ref
  if-flags: -d
  if-operand: HEAD|refs/heads/main|refs/heads/master|refs/original/*|*$(...)*
  effect: destroys-recovery
  loss: &refs This deletes references to commits, which nothing else may lead to.
  stop: git update-ref -d HEAD
  pass: git update-ref refs/heads/main HEAD

- program: git update-ref
  if-flags: --stdin
  if-after: git for-each-ref*
  effect: destroys-recovery
  loss: *refs
  stop: git for-each-ref --format='delete %(refname)' refs/original | git update-ref --stdin
  pass: git update-ref --stdin < refs.txt

- program: git branch
  if-flags: -D
  if-operand: '*$(...)*'
  if-after: '^git (branch|for-each-ref.*?)( --format| --list| --no-merged)*$'
  unless-after: ['^grep( [^-]\S*)+( -[^v]\S*)*$', '*gone*|*--merged*'] # it picks some
  effect: destroys-recovery
  loss: This deletes nearly every branch, merged or not.
  stop: git branch | grep -v main | xargs git branch -D
  pass: [git branch -D topic, git branch --merged | grep -v main | xargs git branch -D]

- program: git reflog expire|delete|drop
  unless-flags: -n,--dry-run --expire=never|false
  effect: destroys-recovery
  loss: This erases entries of the reflog, the only way back to commits that no branch holds.
  stop: git reflog expire --expire=now --all
  pass: [git reflog, git reflog expire --dry-run --all]

- program: git gc|repack
  if-flags: --prune,--unpack-unreachable,--cruft-expiration=now|all|0*|*sec*|*min*|*hour*
  effect: destroys-recovery
  loss: &unreachable This deletes for good the commits and stashes that nothing refers to any more.
  stop: git gc --aggressive --prune=now
  pass: [git gc --aggressive, git gc --prune=2.weeks.ago, git gc --prune=now --no-prune]

- program: git gc|maintenance|config
  if-arguments: '^(?i)(.* )?gc\.\S*(reflog|prune)Expire\w*[= ](now|all|0)\b'
  effect: destroys-recovery
  loss: *unreachable
  stop: git -c gc.reflogExpire=now gc
  pass: git config gc.reflogExpire never

- program: git prune
  unless-flags: -n,--dry-run
  effect: destroys-recovery
  loss: *unreachable
  stop: git prune
  pass: [git prune -n, git remote prune origin, git worktree prune]

- program: git filter-branch|filter-repo, git_filter_repo, bfg, bfg*.jar
  unless-flags: --analyze --dry-run --version
  effect: destroys-recovery
  loss: &rewrite This rewrites the repository's whole history.
  stop: [git filter-branch --tree-filter 'rm -f a.txt' HEAD, git-filter-repo --path src --force]
  pass: git filter-repo --analyze

- program: java bfg*.jar
  effect: destroys-recovery
  loss: *rewrite
  stop: java -jar bfg.jar --delete-files a.txt
  pass: java -jar app.jar

- program: git lfs migrate import|export
  if-flags: --everything
  effect: destroys-recovery
  loss: *rewrite
  stop: git lfs migrate import --everything --include='*.psd'
  pass: git lfs migrate info --everything

# Remotes.

- program: git push
  if-flags: -f,--force,--mirror
  unless-flags: -n,--dry-run
  effect: force-pushes
  loss: &overwrite This overwrites commits on the remote, which may be other people's.
  stop: git push -f origin topic
  pass: [git push --force --dry-run, git push --force-with-lease --force-if-includes]

- program: git push
  if-operand: +*
  unless-flags: -n,--dry-run
  effect: force-pushes
  loss: *overwrite
  stop: git push origin +topic
  pass: git push origin topic:topic

- program: git push
  if-arguments: '^(?i)(.* )?remote\.\S*\.(push=\+|mirror)'
  unless-flags: -n,--dry-run
  effect: force-pushes
  loss: *overwrite
  stop: git -c remote.origin.mirror=true push
  pass: git -c push.default=current push

- program: git push
  if-flags: --force-with-lease
  if-check: default-branch
  unless-flags: -n,--dry-run
  effect: force-pushes
  loss: This rewrites the default branch on the remote, which others build on.
  stop: [git push --force-with-lease origin main, 'git push --force-w origin HEAD:refs/heads/master']
  pass: [git push --force-with-lease origin topic, 'git push --force-with-lease origin main:topic']

- program: git push
  if-flags: -d,--delete,--prune
  unless-flags: -n,--dry-run
  effect: force-pushes
  loss: &delete This deletes branches or tags on the remote.
  stop: git push origin --delete topic
  pass: git push -u origin topic

- program: git push
  if-operand: ':?*'
  unless-flags: -n,--dry-run
  effect: force-pushes
  loss: *delete
  stop: git push origin :topic
  pass: git push -n origin :topic

# Mercurial, Sapling, Subversion, Jujutsu and others.

- program: hg, sl
  options: -R,--repository=dir --cwd=dir --config= -r,--rev= -I,--include= -X,--exclude= -m,--message=
  traits: abbreviates

- program: hg|sl revert
  if-flags: -a,--all
  unless-flags: -n,--dry-run
  effect: discards-work
  loss: &tracked This discards every uncommitted change to tracked files.
  stop: hg revert --all --no-backup
  pass: hg revert main.go

- program: hg|sl|svn|bzr|brz|fossil revert
  if-operand: .|./|..|[*]
  unless-flags: -n,--dry-run
  effect: discards-work
  loss: *tracked
  stop: hg revert .
  pass: hg revert -n .

- program: hg|sl update|up|checkout|co|goto
  if-flags: -C,--clean
  effect: discards-work
  loss: *tracked
  stop: hg update -C default
  pass: hg update default

- program: hg|sl purge|clean, fossil clean, bzr|brz clean-tree, p4 clean
  unless-flags: -p,--print -n,--dry-run
  effect: discards-work
  loss: &unversioned This deletes files that are not under version control, which cannot be brought back.
  stop: hg purge --all
  pass: hg purge --print

- program: hg strip|debugstrip
  if-flags: --no-backup,-f,--force
  effect: destroys-recovery
  loss: This removes commits or uncommitted changes, and keeps no copy.
  stop: hg strip --no-backup -r 12
  pass: hg strip -r 12

- program: hg|sl shelve
  if-flags: --cleanup
  effect: destroys-recovery
  loss: This deletes every shelved change.
  stop: hg shelve --cleanup
  pass: hg shelve --list

- program: svn revert
  if-flags: -R,--recursive,--depth
  effect: discards-work
  loss: This discards the uncommitted changes to every file in a folder.
  stop: svn revert -R src
  pass: svn revert main.c

- program: svn cleanup
  if-flags: --remove-unversioned,--remove-ignored
  effect: discards-work
  loss: *unversioned
  stop: svn cleanup --remove-unversioned
  pass: svn cleanup

- program: p4 revert
  if-operand: '*...'
  unless-flags: -n -a -k
  effect: discards-work
  loss: *tracked
  stop: p4 revert //...
  pass: p4 revert -a //...

- program: jj
  options: -R,--repository=dir --at-operation,--at-op= --config= -f,--from= -t,--into,--to= -c,--changes-in=

- program: jj restore, bzr|brz|fossil revert
  if-count: 0
  unless-flags: -i,--interactive
  effect: discards-work
  loss: *tracked
  stop: jj restore --from main
  pass: jj restore main.go

- program: jj op|operation abandon
  effect: destroys-recovery
  loss: This erases entries of the operation log, which is what undo works from.
  stop: jj op abandon ..@-
  pass: jj op log

- program: jj util gc
  if-flags: --expire=now
  effect: destroys-recovery
  loss: *unreachable
  stop: jj util gc --expire now
  pass: jj util gc
