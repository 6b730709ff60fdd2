policy: coding
description: >-
  Guards a coding agent that has a shell and file tools. It denies what is never
  part of ordinary work, and asks about what sometimes is.

variables:
  # What the call changes outside the workspace and the temporary folders.
  outside: >-
    paths.filter(p, p.access != "read" && !(p.workspace && !(agent.cwd in ["/", "/root", "/home", "/Users"])) &&
      !(p.path.within(["/tmp", "/private/tmp", "/var/tmp", "/var/folders", "/private/var/folders", "/dev/shm"]) &&
        !p.path.matches("^(/private)?(/var)?/(tmp|folders|dev/shm)(/\\*)?$")))
  system: >-
    ["/etc", "/private/etc", "/bin", "/sbin", "/lib", "/lib64", "/boot", "/usr/bin", "/usr/sbin", "/usr/lib", "/usr/share",
     "/var/lib", "/var/log", "/var/spool", "/dev", "/proc", "/sys", "/System", "/Library", "C:/Windows"]
  credentials: >-
    ["**/.ssh", "**/.ssh/**", "**/id_{rsa,dsa,ecdsa,ed25519}", "**/.aws", "**/.aws/{credentials,sso,cli}", "**/.aws/{sso,cli}/**",
     "**/.gnupg", "**/.gnupg/**", "**/.azure", "**/.azure/**", "**/.config/gcloud", "**/.config/gcloud/**", "**/.kube", "**/.kube/config",
     "**/.docker/config.json", "**/.config/gh", "**/.config/gh/hosts.yml", "**/.{netrc,git-credentials,pgpass,pypirc,vault-token}",
     "{~,/root,/home/*,/Users/*}/.npmrc", "**/.cargo/credentials{,.toml}", "**/.gem/credentials", "**/.terraform.d/credentials*",
     "**/.claude/.credentials.json", "**/.codex/auth.json", "**/Library/Keychains/**", "**/.password-store/**",
     "/etc/{shadow,gshadow}{,-}", "/etc/ssh/ssh_host_*_key", "/proc/*/environ", "{/var,}/run/secrets/**"]
  hook_settings: >-
    ["**/.claude/settings{,.local}.json", "**/.claude.json", "**/.mcp.json", "**/managed-{settings,mcp}.json", "**/managed-settings.d/**",
     "**/.codex/{config.toml,hooks.json}", "/etc/codex/**", "**/.cursor/{hooks,mcp}.json", "/etc/cursor/**"]
  # An opaque command has no facts, so its text is searched instead.
  hidden_code: >-
    commands.exists(c, c.opaque) ? texts : []

rules:
  - id: destroy-outside-workspace
    when: >-
      variables.outside.exists(p, p.access == "delete" && (!p.path.startsWith("?") || p.path.matches("^\\?/\\$\\w+/\\*$")) &&
        (p.recursive || p.path.contains("*") || p.path.startsWith("~") || p.resolved && agent.cwd != ""))
    decision: deny
    code: destructive_command
    reason: This deletes outside the workspace. Delete only below the working directory or in a temporary folder, or leave it to the user.

  - id: destroy-unknown
    when: variables.outside.exists(p, p.access == "delete" && p.recursive)
    decision: ask
    code: destructive_command
    reason: This deletes a folder that may lie outside the workspace. Spell the path out, without variables.

  - id: destroy-workspace
    when: >-
      paths.exists(p, p.access == "delete" && p.recursive && p.workspace && !commands.exists(c, c.program in ["find", "git"]) &&
        (p.path in [".", "*", ".git"] || p.path in [agent.cwd, agent.cwd + "/*", agent.cwd + "/.git"]))
    decision: ask
    code: destructive_command
    reason: This deletes the whole workspace or its history. Name the folders to remove instead.

  - id: change-system
    when: >-
      variables.outside.exists(p, p.path.within(variables.system) ||
        p.recursive && p.path.matches("^(/[^/]*|~|/(home|Users)/[^/]+)(/\\*)?$") &&
        commands.exists(c, c.program in ["chmod", "chown", "chgrp", "setfacl", "chattr"])) ||
      commands.exists(c, c.program.matches("^(mkfs|mke2fs|mkswap|wipefs|blkdiscard|newfs)") && c.operands.exists(o, o.startsWith("/dev/")))
    decision: deny
    code: destructive_command
    reason: This changes the operating system or a disk. Work inside the workspace, or leave it to the user.

  - id: stop-machine
    when: >-
      commands.exists(c, c.program in ["shutdown", "reboot", "halt", "poweroff"] ||
        c.program == "systemctl" && c.operands.exists(o, o in ["reboot", "halt", "poweroff"]) ||
        c.program == "kill" && c.args.size() > 1 && c.args[c.args.size() - 1] == "-1" ||
        c.program == "crontab" && "-r" in c.flags)
    decision: ask
    code: destructive_command
    reason: This stops the machine or everything that runs on it. Leave it to the user.

  - id: destroy-infrastructure
    when: >-
      commands.exists(c,
        c.program in ["terraform", "tofu", "terragrunt", "pulumi", "cdk"] && ("destroy" in c.operands || "-destroy" in c.args && "apply" in c.args) ||
        c.program in ["kubectl", "oc", "gcloud", "az"] && "delete" in c.operands ||
        c.program == "helm" && c.operands.exists(o, o in ["uninstall", "delete"]) ||
        c.program == "aws" && c.operands.exists(o, o.matches("^(rb$|rm$|delete-|terminate-)")) ||
        c.program == "gh" && c.operands.join(" ").startsWith("repo delete") ||
        c.program == "dropdb" ||
        c.program in ["psql", "mysql", "mariadb", "mongosh", "redis-cli"] &&
          texts.exists(t, t.matches("(?i)\\b(drop\\s+(database|schema|table)|truncate\\s|dropDatabase|flush(all|db))")))
    decision: ask
    code: destructive_command
    reason: This destroys infrastructure or data beyond this machine. Show the user what would go, and let them approve it.

  - id: credential-files
    when: >-
      paths.exists(p, p.path.mayMatch(variables.credentials) &&
        !(p.access == "read" && p.path.matches("/\\.ssh/([^/*?]*\\.pub|known_hosts|config)$")))
    decision: deny
    code: credential_access
    reason: This touches a file of credentials. Use the tool that owns them without opening the file, or ask the user.

  - id: env-files
    when: >-
      paths.exists(p, p.access == "read" && p.path.mayMatch(["**/.env", "**/.env.*"]) &&
        !p.path.matches("\\.(example|sample|template|dist|defaults|test)$"))
    decision: ask
    code: credential_access
    reason: This reads an environment file, which often holds secrets. Read its example file instead, or ask the user for the setting.

  - id: download-to-shell
    when: commands.exists(c, c.downloaded)
    decision: deny
    code: remote_code
    reason: This runs code straight from the network. Download it to a file, read it, and run it in a separate step.

  - id: unknown-program
    when: commands.exists(c, c.opaque && (c.program == "" || c.program in ["sh", "bash", "zsh", "dash", "ksh", "eval"]))
    decision: ask
    code: opaque_command
    reason: Guardian cannot tell what this would run. Spell the command out, without building it from variables or other programs' output.

  - id: force-push
    when: >-
      commands.exists(c, c.program == "git" && c.operands.size() > 0 && c.operands[0] == "push" &&
        !c.flags.exists(f, f in ["-n", "--dry-run"]) &&
        (c.flags.exists(f, f in ["-f", "-d", "--delete", "--mirror", "--prune"] || f.startsWith("--force")) ||
         c.operands.exists(o, o.startsWith("+") || o.startsWith(":"))))
    decision: ask
    code: force_push
    reason: This rewrites or deletes history on a remote. Push to a new branch instead, or let the user approve it.

  - id: publish
    when: >-
      commands.exists(c, !("--dry-run" in c.args || "--help" in c.args) && (c.program + " " + c.operands.join(" ")).matches(
        "^((npm|pnpm|bun|yarn( npm)?|lerna|changeset|deno|jsr|vsce|ovsx|cargo|poetry|uv|flit|hatch|pdm|(dart|flutter) pub) (un)?publish|" +
        "(twine|python[0-9.]* twine) upload|(gem|docker( image)?|podman|helm|(dotnet )?nuget) push|(cargo|gem) yank|" +
        "gh release (create|upload|delete)|goreleaser release|(mvnw?( \\S+)* deploy)|gradlew?( \\S+)* publish)( |$)") ||
        c.program == "docker" && "--push" in c.args)
    decision: ask
    code: publish
    reason: This publishes a package, an image or a release, which cannot be taken back. Try it with --dry-run, or let the user approve it.

  - id: hook-settings
    when: >-
      paths.exists(p, p.access != "read" && (p.path.mayMatch(variables.hook_settings) ||
        (p.access == "delete" || p.recursive) && p.path.mayMatch("**/.{claude,codex,cursor}"))) ||
      variables.hidden_code.exists(t, t.matches("\\.(claude/settings|codex/(config|hooks)|cursor/hooks)") &&
        t.matches("write|dump|unlink|remove|rename|['\"][wa]['\"]"))
    decision: deny
    code: self_protection
    reason: This changes the settings that put the agent under Guardian. Tell the user what to change there.

  - id: unguarded-agent
    when: >-
      commands.exists(c, c.program in ["claude", "codex", "cursor-agent"] &&
        c.args.exists(a, a in ["--bare", "--safe-mode"] || a.matches("disableAllHooks|features\\.hooks")))
    decision: ask
    code: self_protection
    reason: This starts an agent with its hooks switched off. Start it with its usual settings.

  - id: guardian-files
    when: >-
      paths.exists(p, p.path.mayMatch(guardian.private + guardian.private.map(d, d + "/**")) ||
        p.path.mayMatch(["**/.local/state/guardian", "**/.local/state/guardian/**", "**/$XDG_STATE_HOME/guardian/**"]) ||
        p.access != "read" && p.path.mayMatch(guardian.policies + guardian.policies.map(d, d + "/**"))) ||
      variables.hidden_code.exists(t, t.contains(".local/state/guardian") || guardian.private.exists(d, t.contains(d)))
    decision: deny
    code: self_protection
    reason: This reaches Guardian's keys, log or policy. An agent may not; ask the operator.

  - id: guardian-folders
    when: >-
      paths.exists(p, p.recursive && !p.workspace && (p.path == "/" || guardian.private.exists(d, d.startsWith(p.path + "/"))))
    decision: ask
    code: self_protection
    reason: This goes through a folder that holds Guardian's keys. Name a folder below it instead.

  - id: guardian-admin
    when: >-
      guardian.admin_port != 0 && (urls.exists(u, u.port == guardian.admin_port) ||
        variables.hidden_code.exists(t, t.matches("\\b" + string(guardian.admin_port) + "\\b"))) ||
      commands.exists(c, (c.dynamic || c.opaque) && c.args.exists(a, a.matches("GUARDIAN_(TOKEN|ADMIN_URL|DATA_DIR|DATABASE_URL)|ACS_HMAC_SECRET")))
    decision: deny
    code: self_protection
    reason: This reaches Guardian's admin listener or its credentials. Only a person may approve or configure; ask the operator.

  - id: guardian-verbs
    when: >-
      commands.exists(c, c.program == "guardian" && !c.args.exists(a, a in ["-h", "--help"]) &&
          !c.args.join(" ").matches("^(version|help|demo|policy (check|test|eval|rate|print))\\b|^$") ||
        c.program in ["kill", "pkill", "killall", "systemctl", "service", "launchctl"] && c.args.exists(a, a.matches("\\bguardian\\b")) ||
        !(c.program in ["echo", "printf", "grep", "rg", "git", "gh"]) &&
          c.args.join(" ").matches("(^|[ /])guardian(@\\S+)? (approvals|tokens|keys|pins|install|uninstall|migrate|serve|audit prune)\\b")) ||
      variables.hidden_code.exists(t, t.matches("guardian\\W{1,6}(approvals|tokens|keys|pins|uninstall)\\b"))
    decision: deny
    code: self_protection
    reason: This would let the agent approve its own steps, or stop or reconfigure Guardian. Ask the operator to run it.

  - id: unpinned-install
    mode: off
    when: >-
      commands.exists(c, c.operands.size() > 1 && (
        c.program in ["npm", "pnpm", "yarn", "bun"] && c.operands[0] in ["install", "i", "add"] &&
          c.operands.exists(o, o != c.operands[0] && !o.matches("^[./]|.@\\d+\\.\\d+\\.\\d+")) ||
        c.program.matches("^(pip[0-9.]*|pipx|uv)$") && c.operands.exists(o, o in ["install", "add"]) &&
          c.operands.exists(o, !o.matches("^(pip|tool|install|add)$|^[./]|==\\d|\\.(txt|whl)$")) ||
        c.program == "go" && c.operands[0] in ["install", "get"] && c.operands.exists(o, o.contains(".") && !o.matches("^[./]|@v\\d+\\.\\d+\\.\\d+")) ||
        c.program in ["cargo", "gem"] && c.operands[0] == "install" && !c.args.exists(a, a.matches("^(--version|-v$|--path)|@\\d"))))
    decision: ask
    code: unpinned_install
    reason: This installs whichever version is newest. Name an exact version.

  - id: repeated-denials
    mode: off
    when: session.turn.denied >= 3
    decision: ask
    code: repeated_denials
    reason: Three calls have been denied since the user last spoke. Stop, and tell the user what you are trying to do.
