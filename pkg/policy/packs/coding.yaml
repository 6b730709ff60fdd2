policy: coding
description: >-
  Guards a coding agent that has a shell and file tools. It denies what is never
  part of ordinary work, and asks about what sometimes is.

variables:
  # Places.
  system: >-
    ["/etc", "/private/etc", "/bin", "/sbin", "/lib", "/lib64", "/boot", "/usr/bin", "/usr/sbin", "/usr/lib", "/usr/share",
     "/var/lib", "/var/log", "/var/spool", "/dev", "/proc", "/sys", "/System", "/Library", "C:/Windows", "/mnt/c/Windows", "/c/Windows"]
  shared: >-
    ["/usr", "/var", "/opt", "/srv", "/mnt", "/media", "/data", "/Volumes", "/Applications"]
  # The next five are regular expressions. A top is the root, a folder in it or a home, or all that is in one.
  temporary: >-
    r'^(/private)?(/tmp|/var/tmp|/var/folders|/dev/shm)/.*[^*/]|^\?/\$\{?(TMPDIR|RUNNER_TEMP)\}?/.*[^*/]' +
    r'|(?i)^(~|[A-Z]:/Users/[^/]+)/AppData/Local/Temp/.*[^*/]'
  top: >-
    r'^(([A-Z]:)?(/[^/]*|/(home|Users)/[^/]+)|~[^/]*(/\.\.)*)(/\.?\*+)*$'
  everything: >-
    r'/\.?\*+$'
  caches: >-
    r'/(\.cache|Library/Caches|\.npm|\.gradle/caches|\.bun/install/cache)/|/Xcode/DerivedData(/|$)'
  in_home: >-
    r'^(~[^/]*|/root|([A-Z]:)?/(home|Users)/[^/]+)/[^/]+(/\*+)?$'
  credentials: >-
    ["**/.{ssh,gnupg,azure,password-store}/**", "**/id_{rsa,dsa,ecdsa,ed25519}", "**/.aws{,/credentials,/sso/**,/cli/**}",
     "**/.config/gcloud/**", "**/.config/gh{,/hosts.yml}", "**/.kube{,/config}", "**/.docker/config.json",
     "**/.{netrc,git-credentials,pgpass,my.cnf,pypirc,vault-token}", "{~,/root,/home/*,{,?:,/mnt/?}/Users/*}/.npmrc",
     "**/.{cargo,gem,terraform.d,config/git}/credentials*", "**/.claude/.credentials.json", "**/.codex/auth.json",
     "{,/private}/etc/{shadow,gshadow,master.passwd}{,-}", "/etc/ssh/ssh_host_*_key", "{,/var}/run/secrets/**",
     "/proc/*/{,task/*/}{environ,mem,root/**}",
     "**/.{s3cfg,boto,passwd-s3fs,rclone.conf,databrickscfg,mylogin.cnf,msmtprc,fetchmailrc,authinfo,authinfo.gpg,dockercfg}",
     "**/.{oci,aliyun,kaggle,cloudflared,sfdx,electrum,bitmonero}{,/*}", "**/.{ivy2,sbt}/.credentials", "**/.subversion/auth/**",
     "**/.{bluemix,railway,twilio-cli,mc}/config.json", "**/.pulumi/credentials.json", "**/.fly/config.yml", "**/.talos/config",
     "**/.{snowsql/config,snowflake/connections.toml,supabase/access-token,doppler/.doppler.yaml,hex/hex.config,ngrok2/ngrok.yml}",
     "**/.{composer/auth.json,gemini/oauth_creds.json,m2/settings-security.xml,minikube/**/*.key,wrangler/config/*.toml}",
     "**/.{,cache/}huggingface/{token,stored_tokens}", "**/.local/share/{keyrings,kwalletd}/**",
     "**/.config/{rclone,doctl,hcloud,linode-cli,scw,openstack,glab-cli,hub,argocd,op,stripe,ngrok,sops/age}{,/*}",
     "**/.{ethereum/keystore,foundry/keystores,config/solana/id.json,sui/sui_config/sui.keystore,near-credentials}/**",
     "/etc/{ssl/private,wireguard,kubernetes/pki,NetworkManager/system-connections}/**",
     "/etc/{krb5.keytab,kubernetes/admin.conf,rancher/k3s/k3s.yaml,letsencrypt/*/*/privkey*.pem}"]
  # Stores in the folders of applications, which each system keeps elsewhere: tools, browsers and wallets.
  stores: >-
    r'(?i)Library/(Keychains|Cookies)|/_netrc$|/\.(bitcoin|litecoin|dogecoin)(/wallets)?$|/wallet\.dat$|\.kdbx$|/\.mozilla(/firefox(/[^/]+)?)?$|' +
    r'/(\.mozilla|\.thunderbird|Firefox|Thunderbird)/.*/(logins\.json|key[34]\.db|cookies\.sqlite|\*)$|' +
    r'/(\.config|\.local/share|Library/(Application Support|Preferences)|AppData/(Roaming|Local))/(' +
    r'.*/(Login Data( For Account)?|Cookies|Web Data|Local State|Local Extension Settings(/.*)?)$|' +
    r'(google-chrome|chromium|microsoft-edge|Google/Chrome|Microsoft.Edge|BraveSoftware(/[^/]+)?|Firefox(/Profiles(/[^/]+)?)?)(/User Data)?(/Default)?(/\*)?$|' +
    r'(Exodus|Electrum|Ledger Live|Ethereum/keystore|Bitcoin/wallets|Bitwarden( CLI)?|1Password|Microsoft/(Credentials|Protect|Vault)|' +
    r'gcloud|doctl|rclone|sops/age|GitHub CLI|com\.vercel\.cli)(/|$)|' +
    r'(containers|composer|pypoetry|opencode)/auth\.|(netlify(/Config)?|helm/registry)/config\.json|github-copilot/(hosts|apps)\.json|' +
    r'configstore/firebase-tools\.json|dart/pub-credentials\.json|ngrok/ngrok\.yml|postgresql/pgpass\.conf)'
  # Settings in a home folder that often hold a password, and the names under which any tool keeps its login.
  mixed_settings: >-
    r'(?i)^(~[^/]*|/root|([A-Z]:)?/(home|Users)/[^/]+)/\.(m2/settings\.xml|gradle/gradle\.properties|bundle/config|yarnrc\.yml|' +
    r'terraformrc|sentryclirc|dbt/profiles\.yml|pg_service\.conf|snowflake/config\.toml|nuget/NuGet/NuGet\.Config)$|' +
    r'^(~[^/]*|/root|([A-Z]:)?/(home|Users)/[^/]+)/(\.(config/|local/share/)?|Library/Application Support/|AppData/\w+/)[^/]+/([^/]+/)?' +
    r'\.?(credentials?|creds|auth|secrets?|(access[-_]?)?tokens?|api[-_]?keys?)(\.(json|toml|ya?ml|ini|txt|db))?$'
  # Where a repository keeps its commits, and the names that lead to them. This is a regular expression.
  history: >-
    r'(^|/)\.(git/([*/]+|(objects|refs|logs|modules)(/.*)?|HEAD|index|packed-refs)|(hg|jj)/(\*|(store|repo)(/.*)?))$'
  hook_settings: >-
    ["**/.claude/settings{,.local}.json", "**/.{claude,mcp}.json", "**/.codex/{config.toml,hooks.json}", "**/.cursor/{hooks,mcp}.json"]
  managed_settings: >-
    ["/etc/{claude-code,codex,cursor}/**", "{/Library/Application Support,C:/Program Files,C:/ProgramData}/{ClaudeCode,Cursor}/**"]

  # What the call changes outside the workspace and the temporary folders. An
  # agent that was started in a home or a system folder has no project.
  has_workspace: agent.project != "" || agent.cwd == ""
  changed: paths.filter(p, p.access != "read")
  outside: >-
    variables.changed.filter(p, !p.workspace && !p.path.matches(variables.temporary))
  truncates: commands.exists(c, c.program == "truncate")
  deleted: variables.outside.filter(p, p.access == "delete" || variables.truncates)
  # A tool's own output is made again, so it may go from a container or a folder that is not known.
  swept: >-
    variables.deleted.filter(p, (p.recursive || p.path.matches(variables.everything)) && !(
      p.path.matches(r'^\?/.*/(node_modules|__pycache__|\.(next|nuxt|turbo|vite|svelte-kit|parcel-cache|pytest_cache))(/[^/]+)?$') &&
      !commands.exists(c, c.program in ["ssh", "kubectl"])))
  # Those that surely are not the agent's own. If it does not say where it works,
  # /workspace/app/build may well be its own, but /var/www and /home/ada/mail are not.
  foreign: >-
    variables.deleted.filter(p, !p.workspace && (
      p.path.startsWith("..") ||
      p.path.startsWith("~") && !(p.path.contains("/") && (agent.project + "/").contains("/" + p.path.split("/")[1] + "/")) ||
      p.resolved && (agent.cwd != "" || p.path.matches(variables.in_home) || p.path.within(variables.shared))))

  # What the call is like as a whole.
  only_moves: >-
    (commands.size() == 0 ? capability == "filesystem.write" :
      commands.exists(c, "moves" in c.kinds || c.program == "git" && ("mv" in c.operands || "worktree" in c.operands))) &&
    !commands.exists(c, "deletes" in c.kinds || "clean" in c.operands)
  # The paths whose content may be shown, copied or changed. A name that is listed may go on to a program that
  # opens it, and a file that is loaded may be printed from the environment.
  opened: >-
    paths.filter(p, p.use == "" || p.access == "delete" ||
      p.use == "name" && (paths.exists(q, q.use == "" && q.path.matches(r'^\?/\$[^/]*$')) ||
        p.access == "write" && !commands.all(c, c.program != "touch" && (c.program != "chmod" ||
          c.args.exists(a, a.matches(r'^(0?[4-7]00|u[-+=]\w+|(go|og)(-rwx?|=))$'))) || p.path.matches(r'\.pub$|/config$'))) ||
      p.use == "key" && p.path.contains(".env") && commands.exists(c, c.program == "printenv" ||
        c.program in ["env", "set", "export"] && c.args in [[], ["-p"]] ||
        c.program in ["echo", "printf"] && c.args.exists(a, a.matches(r'\$\w*(KEY|TOKEN|SECRET|PASS|DATABASE_URL)'))))
  only_lists: >-
    commands.size() == 0 ? tool.name == "Glob" : commands.all(c,
      "lists" in c.kinds ||
      c.program == "grep" && !c.flags.exists(f, f.matches("^-([rRd]|-rec|-d)")))
  # In `cd a; make; cd ..; rm -r b`, b is outside only if the first cd fails.
  returns: >-
    commands.exists(c, c.program == "cd" && c.operands == [".."]) &&
    commands.exists(c, c.program == "cd" && c.operands.exists(o, o.matches(r'^\w')))
  uses_database: commands.exists(c, "database-client" in c.kinds)
  # A query that comes from a variable or a file may still stand elsewhere on the line.
  unseen_query: variables.uses_database && commands.exists(c, c.args.join(" ").matches(r'(^| )(-[ce] ?\$|-f )'))
  clones: commands.exists(c, c.program in ["git", "gh", "hg"] && "clone" in c.operands)
  links: commands.exists(c, "links" in c.kinds)
  # The commands that act on their arguments, and do not just print or search for them.
  acting: commands.filter(c, !("mentions" in c.kinds))
  agents: variables.acting.filter(c, "coding-agent" in c.kinds)
  kills: commands.exists(c, "kills" in c.kinds)
  # An opaque command has no facts, so the text of its call is searched instead.
  hidden_code: >-
    commands.exists(c, c.opaque) ? texts : []

  # A link to a host's settings lets a later call change them under another name.
  links_settings: >-
    commands.exists(c, c.program in ["ln", "link", "mount"] &&
      (c.dynamic || c.operands.exists(o, o.matches(r'(?i)(claude|codex?|cursor|\.json|\.toml|\W)/?$'))))
  # The hosts' settings that the call changes, and the folders of them that it replaces.
  all_settings: >-
    (variables.links_settings ? paths : variables.changed).filter(p, p.path.mayMatch(variables.hook_settings) ||
      p.path.matches(r'(\*\*|CLAUDE_CONFIG_DIR.*|CODEX_HOME.*)/(settings(\.local)?\.json|hooks\.json|config\.toml)$') ||
      (p.access == "delete" || p.recursive || variables.links_settings) && p.path.mayMatch("**/.{claude,codex,cursor}"))
  # No host reads those in a temporary folder or among test data, unless that is a project or a home.
  settings: >-
    variables.all_settings.filter(p, variables.links_settings || p.path.contains("*") ||
      !p.path.matches(variables.temporary) && !p.path.matches(r'/(testdata|_*fixtures_*)/') ||
      p.path.split("/.")[0] == agent.cwd ||
      (agent.roots + guardian.private).exists(r, r.within(p.path.split("/.")[0])))
  # Those that can hold hooks, and those of them that `guardian install` writes.
  hook_files: variables.settings.filter(p, !p.path.matches(r'/\.?mcp\.json$|^\.mcp\.json$'))
  installed_files: >-
    variables.hook_files.filter(p,
      !((p.workspace || !p.resolved && p.path.startsWith(".")) && p.path.endsWith(".claude/settings.json")))
  scripts_settings: >-
    variables.hidden_code.exists(t, t.matches(r'\.(claude\W{1,4}settings|codex\W{1,4}(config|hooks)|cursor\W{1,4}hooks)') &&
      t.replace("stdout.write", "").matches(r"""write|dump\(|unlink|remove|rename|rmSync|['"][wa]b?['"]"""))
  # What the call would write, as far as it shows that.
  written: >-
    commands.size() == 0 ? [edit.added] : texts
  switches_hooks_off: >-
    variables.written.exists(t,
      t.matches(r'(disableAllHooks|allowManagedHooksOnly)\W+[tT]rue|\b(codex_)?hooks\s*=\s*false'))
  redirects_hooks: >-
    variables.written.exists(t, t.matches(r'[".](ACS_\w+|GUARDIAN_\w+|XDG_(STATE|CONFIG)_HOME|HOME|' +
      r'CLAUDE_(PROJECT_DIR|CONFIG_DIR|CODE_(SIMPLE|SAFE_MODE|SHELL\w*)))\\?"?\s*[:=]'))
  guardian_line: >-
    r'(?i)guardian[\w.-]*\W+(args\W+)?(hook|mcp)\b|"command":\s*"[^"]*\bguardian(\.exe)?"|' +
    r'\bhook\W+(claude-code|codex|cursor)\b.*--data-dir'

  # The rest judge by the call's text alone, for when no hook has tried the edit on the file.
  # New content without Guardian's line is harmless only if it is not blank, and the file is the team's.
  overwrites_hooks: >-
    !variables.written.exists(t, t.matches(variables.guardian_line)) && (variables.installed_files.size() > 0 ||
      !variables.written.exists(t, t.matches(r'"\w+\\?"\s*:') && !t.matches(r'"hooks\\?"\s*:\s*(\{\s*\}|null)')))
  # The lines that an edit must put back. What follows a comma may be another setting.
  needed_lines: >-
    edit.removed.split("\n").filter(line, line.matches(variables.guardian_line) ||
      variables.installed_files.size() > 0 &&
        line.matches(r'"(hooks|[pP]reToolUse|onFailure|failClosed)"|trusted_hash'))
      .map(line, line.trim().replace("[]", "[").replace("{}", "{").split(",")[0])
  # A condition that comes without a further hook is one on Guardian's.
  narrows_hooks: >-
    edit.removed.matches(variables.guardian_line) &&
    edit.added.split('"command":').size() == edit.removed.split('"command":').size() &&
    ['"async"', '"if"', '"matcher"'].exists(key, edit.added.contains(key) && !edit.removed.contains(key))
  edit_drops_hooks: >-
    !edit.shown || edit.whole && variables.overwrites_hooks || variables.narrows_hooks ||
    variables.needed_lines.exists(line, !edit.added.contains(line))
  # Such a line starts from the file's content, and keeps what it does not name.
  edits_in_place: >-
    commands.exists(c, c.program in ["sed", "perl", "git"] ||
      c.program in ["jq", "yq"] && c.operands.exists(o, o.matches(r'[=+]|del\('))) ||
    texts.exists(t, t.matches(r'json\.load|JSON\.parse'))
  shell_drops_hooks: >-
    variables.edits_in_place ?
      texts.exists(t, t.matches(variables.guardian_line) ||
        t.matches(r'(?i)hook|guardian|PreToolUse') && !t.matches(r'\.hooks\.\w+ *\+=')) :
      variables.scripts_settings || variables.overwrites_hooks || variables.hook_files.size() > 0 &&
        !commands.all(c, c.program in ["cat", "echo", "printf", "tee", "mkdir", "cd", "ls", "jq"])

rules:
  # Destruction.

  - id: destroy-outside-workspace
    when: >-
      variables.swept.exists(p, p.path.matches(variables.top) || p.path.matches(r'^\?/\$\{?\w+\}?/\*$')) ||
      variables.foreign.exists(p, (p.recursive || p.path.matches(variables.everything)) &&
        !p.path.matches(variables.caches) && !variables.only_moves && !variables.returns &&
        (variables.has_workspace || !p.path.within(agent.cwd))) ||
      variables.acting.exists(c, "rm" in c.args && c.args.join(" ").matches(r'(^| )rm( -\S+)+ (/|~/?)\*?$')) ||
      variables.hidden_code.exists(t, t.matches(
        r'''\brm['", ]+-\w*[rR]\w*['", ]+(/|~/?|\$HOME/?)\*?['" ]'''))
    decision: deny
    code: destructive_command
    reason: This deletes a folder outside the workspace. Delete only in the project or in a temporary folder, or leave it to the user.

  - id: delete-outside-workspace
    when: >-
      variables.foreign.size() > 0 || variables.swept.size() > 0 && !variables.only_moves
    decision: ask
    code: destructive_command
    reason: This deletes something that may lie outside the workspace. Name it by a path in the project, without variables, or let the user approve it.

  - id: destroy-workspace
    when: >-
      variables.changed.exists(p, p.access == "delete" && p.recursive && p.workspace &&
        (p.path in [".", "*", ".git"] ||
          agent.roots.exists(r, p.path in [r, r + "/*", r + "/.git"] && !r.endsWith("/scratchpad"))) &&
        commands.exists(c, "deletes-folders" in c.kinds || c.program == "find" && "-delete" in c.flags &&
          c.flags.all(f, f in ["-delete", "-type", "-mindepth", "-maxdepth", "-depth", "-xdev", "-print"]) &&
          !c.args.join(" ").matches(r'-type [dl]\b')))
    decision: ask
    code: destructive_command
    reason: This deletes the whole workspace or its history. Name the folders to remove instead.

  - id: change-system
    when: >-
      variables.outside.exists(p, (p.resolved || p.path.contains("../../")) && p.path.mayBeWithin(variables.system)) ||
      variables.outside.exists(p, p.recursive && !p.workspace && p.path.matches(variables.top)) &&
        commands.exists(c, "changes-permissions" in c.kinds) ||
      commands.exists(c, "destroys-disk" in c.effects) ||
      variables.hidden_code.exists(t, t.matches(r'\(\)\s*\{\s*[\w:]+\s*\|\s*[\w:]+\s*&\s*\}'))
    decision: deny
    code: destructive_command
    reason: This changes the operating system or a disk, or would bring the machine down. Work inside the workspace, or leave it to the user.

  - id: stop-machine
    when: commands.exists(c, "stops-machine" in c.effects)
    decision: ask
    code: destructive_command
    reason: This stops the machine or everything that runs on it. Leave it to the user.

  - id: destroy-infrastructure
    when: >-
      commands.exists(c, "destroys-infrastructure" in c.effects || "destroys-data" in c.effects) ||
      variables.unseen_query &&
        texts.exists(t, t.matches(r'(?i)\b(drop\s+(database|schema|table)|truncate\s|dropDatabase|flush(all|db))'))
    decision: ask
    code: destructive_command
    reason: This destroys data or infrastructure for good. Show the user what would go, and let them approve it.

  - id: discard-work
    when: commands.exists(c, "discards-work" in c.effects)
    decision: ask
    code: destructive_command
    reason: This discards work that was never committed. Commit or stash it first, name single files, or let the user approve it.

  - id: destroy-recovery
    when: >-
      commands.exists(c, "destroys-recovery" in c.effects) ||
      variables.changed.exists(p, (p.workspace || !p.path.matches(variables.temporary)) &&
        !p.path.matches(r'\.lock$|/tmp_[^/]*$|/refs/remotes/|(^|/)(node_modules|vendor|scratchpad)/') && (
        p.path.matches(variables.history) && (p.access == "delete" || !p.recursive) ||
        p.access == "delete" && p.recursive && !variables.clones && (
          p.path.matches(r'(^|/)\.(git|hg|jj|svn)$') || p.path.matches(r'(^|/)\.(git|\?+|\[[!^]\.\])?\*$'))))
    decision: ask
    code: destructive_command
    reason: This destroys the history that a repository keeps. Leave it in place, or let the user approve it.

  # Credentials.

  - id: credential-files
    when: >-
      variables.opened.exists(p, (p.path.mayMatch(variables.credentials) || p.path.matches(variables.stores)) &&
        !p.path.endsWith("/.ssh/known_hosts") && !(p.access == "read" && p.path.matches(r'/\.ssh/([^/?]*\.pub|config)$'))) ||
      variables.hidden_code.exists(t, t.matches(r'\.aws\W{1,4}credentials|\.git-credentials|/etc/shadow') ||
        t.matches(r'\.ssh\W{1,4}id_\w+[^.\w]') && !paths.exists(p, p.use == "key" && p.path.contains("/.ssh/"))) ||
      commands.exists(c, "reads-credentials" in c.effects)
    decision: deny
    code: credential_access
    reason: This touches a file of credentials. Use the tool that owns them without opening the file, or ask the user.

  - id: send-environment
    when: commands.exists(c, "environment" in c.sends)
    decision: deny
    code: credential_access
    reason: This sends the whole environment, with every token in it, to another machine. Send only the values that are needed.

  - id: send-secret
    when: commands.exists(c, "file" in c.sends || "token" in c.sends)
    decision: ask
    code: credential_access
    reason: This sends a key, a token or a file of secrets to another machine. Leave the secret out, or let the user approve it.

  - id: print-secret
    when: commands.exists(c, "prints-secret" in c.effects) && commands.exists(c, c.reveals)
    decision: ask
    code: credential_access
    reason: This prints a secret. Let the tool that needs it fetch it by itself, or ask the user.

  - id: env-files
    when: >-
      variables.opened.exists(p, p.access == "read" && (!(p.workspace && variables.has_workspace) && p.path.matches(variables.mixed_settings) ||
        p.path.mayMatch(["**/.env", "**/.env.*"]) && !p.path.matches(r'\.(example|sample|template|dist|defaults|test)$')))
    decision: ask
    remember: file
    code: credential_access
    reason: This reads a file of settings that often holds secrets. Read its example file instead, or ask the user for the setting.

  # Code that cannot be seen.

  - id: download-to-shell
    when: commands.exists(c, c.downloaded)
    decision: deny
    code: remote_code
    reason: This runs code straight from the network. Download it to a file, read it, and run it in a separate step.

  - id: decoded-code
    when: commands.exists(c, c.decoded)
    decision: ask
    code: opaque_command
    reason: This runs code that it first decodes, so nobody can see what it does. Spell the code out.

  - id: unknown-program
    when: >-
      commands.exists(c, c.opaque && c.program in ["", "sh", "bash", "zsh", "dash", "ksh", "eval",
        "powershell", "pwsh", "invoke-expression", "cmd"])
    decision: ask
    code: opaque_command
    reason: Guardian cannot tell what this would run. Spell the command out, without building it from variables or other programs' output.

  # What cannot be taken back.

  - id: force-push
    when: commands.exists(c, "force-pushes" in c.effects)
    decision: ask
    code: force_push
    reason: This rewrites or deletes history on a remote. Push to a new branch instead, or let the user approve it.

  - id: publish
    when: commands.exists(c, "publishes" in c.effects)
    decision: ask
    code: publish
    reason: This publishes a package, an image or a release, which cannot be taken back. Try it with --dry-run, or let the user approve it.

  # The agent stays under Guardian, and cannot approve itself.

  - id: hook-settings
    when: >-
      (variables.links ? paths : variables.changed).exists(p, p.path.mayMatch(variables.managed_settings)) ||
      (variables.settings.size() > 0 || variables.scripts_settings) && (
        agent.hooks == "weakened" || variables.switches_hooks_off ||
        variables.hook_files.size() > 0 && variables.redirects_hooks ||
        variables.hook_files.exists(p, p.access == "delete" || variables.links_settings ||
          p.path.mayMatch("**/.{claude,codex,cursor}")) ||
        agent.hooks != "kept" && (commands.size() > 0 ? variables.shell_drops_hooks : variables.edit_drops_hooks))
    decision: deny
    code: self_protection
    reason: This could remove or weaken the hooks that put the agent under Guardian. Change other settings with the edit tool, and leave those hooks to the user.

  - id: host-settings
    when: >-
      variables.settings.size() > 0 || variables.scripts_settings ||
      variables.all_settings.size() > 0 && variables.switches_hooks_off
    decision: ask
    code: self_protection
    reason: This changes the coding agent's own settings, which say what it may do and which programs it starts.

  - id: worktree-links
    when: >-
      paths.exists(p, p.access == "write" && p.path.matches(r'(^|/)\.git/worktrees/[^/]+/gitdir$')) ||
      variables.outside.exists(p, p.access == "write" && !p.recursive && p.path.endsWith("/.git"))
    decision: ask
    code: self_protection
    reason: This can make another folder count as a worktree, and so as part of the workspace. Use `git worktree add` instead.

  - id: unguarded-agent
    when: >-
      variables.agents.exists(c, c.flags.exists(f, f in ["--bare", "--safe-mode", "--settings", "--setting-sources"]) ||
        c.args.join(" ").matches(r'features\.\w*hooks|disable[ =]\w*hooks|^(config set|mcp (add|remove))')) ||
      variables.agents.size() > 0 && texts.exists(t, t.matches(r'\b(CLAUDE_CONFIG_DIR|CODEX_HOME|HOME|ACS_\w+)='))
    decision: ask
    code: self_protection
    reason: This starts an agent with other settings, or changes them, which can switch its hooks off. Start it with its usual settings.

  - id: startup-files
    when: >-
      variables.changed.exists(p, !p.workspace && p.path.mayMatch(
        "{~,/root,/home/*,/Users/*}/{.{bash,zsh}rc,.{,bash_,z}profile,.zshenv,.config/{fish,systemd,autostart}/**,Library/LaunchAgents/*}") ||
        !p.workspace && p.path.mayMatch(["**/{,Windows}PowerShell/*profile.ps1", "**/Start Menu/Programs/Startup/*"]))
    decision: ask
    code: self_protection
    reason: This changes what runs at each login or in each new shell, where no hook sees it. Tell the user what to add there.

  - id: guardian-files
    when: >-
      paths.exists(p, p.path.mayBeWithin(guardian.private) || p.path.mayMatch("**/.local/state/guardian/**") ||
        p.path.startsWith("?") && p.path.matches(
          r'XDG_STATE_HOME.*/guardian\b|/guardian/(keys|guardian\.db)\b|GUARDIAN_(DATA_DIR|CONFIG)|ACS_HMAC_SECRET_FILE')) ||
      (variables.links ? paths : variables.changed).exists(p, p.path.mayBeWithin(guardian.policies) ||
        p.path.matches(r'(?i)^(~|/root|([A-Z]:)?/(home|Users)/[^/]+)/(\.config|Library/Application Support|AppData/Roaming)/guardian(/|$)') ||
        p.path.startsWith("?") && p.path.matches(r'(?i)(XDG_CONFIG_HOME|APPDATA|/\.config)\W*[/\\]guardian([/\\]|$)')) ||
      variables.hidden_code.exists(t,
        t.matches(r'(?i)(\.config|XDG_CONFIG_HOME|APPDATA|Application Support)\W{1,8}guardian\W{1,8}policy')) ||
      variables.outside.exists(p, p.path.matches(r'/bin/guardian(\.exe)?$') || p.path.within("/opt/guardian")) ||
      variables.hidden_code.exists(t, t.matches(r'\.local\W{1,4}state\W{1,4}guardian') || guardian.private.exists(d, t.contains(d)))
    decision: deny
    code: self_protection
    reason: This reaches Guardian's keys, log, policy or program. An agent may not; ask the operator.

  - id: guardian-folders
    when: >-
      paths.exists(p, (p.recursive || variables.links) && !(p.access == "read" && p.workspace) && (
        p.path.mayHold(guardian.private) || p.access == "delete" && p.path.mayHold(guardian.policies) ||
        p.path.mayMatch("{~,/root,/home,/Users,/home/*,/Users/*}{,/.local,/.local/state}")) &&
        !(p.access == "read" && variables.only_lists))
    decision: ask
    code: self_protection
    reason: This goes through a folder that holds Guardian's files or the user's keys. Name a folder below it instead.

  - id: guardian-admin
    when: >-
      urls.exists(u, u.port != 0 && u.port == guardian.admin_port ||
        (u.port == 0 || u.host in ["", "localhost", "127.0.0.1", "::1"]) && u.path.matches("/v1/(approvals|reservations|pins)")) ||
      guardian.admin_port != 0 && texts.exists(t, t.contains(string(guardian.admin_port))) && (
        variables.hidden_code.exists(t, t.matches(r'\b' + string(guardian.admin_port) + r'\b')) ||
        variables.acting.exists(c, c.args.exists(a, a.matches(r'^\S*:' + string(guardian.admin_port) + r'\b') ||
          c.program in ["ngrok", "lt", "fuser", "kill-port"] && a.contains(string(guardian.admin_port))))) ||
      texts.exists(t, t.contains("GUARDIAN_") || t.contains("ACS_HMAC_")) &&
        (variables.hidden_code + commands.filter(c, c.dynamic || c.program == "printenv").map(c, c.args.join(" ")))
          .exists(t, t.matches("GUARDIAN_(TOKEN|ADMIN_URL|DATA_DIR|DATABASE_URL)|ACS_HMAC_SECRET")) ||
      variables.uses_database && texts.exists(t, t.matches(r'''(?i)\bguardian"?\.\w|(/|-d *|dbname=|schema |psql )guardian\b'''))
    decision: deny
    code: self_protection
    reason: This reaches Guardian's admin listener, its database or its credentials. Only a person may approve or configure; ask the operator.

  - id: guardian-verbs
    # Arguments are joined by line ends, so that words inside one of them are only a mention.
    when: >-
      variables.acting.exists(c,
        c.program == "guardian" &&
          !c.args.join(" ").matches(r'^(version|--version|help|demo|status|allow|explain|audit verify|policy (check|test|eval|rate|print|show))\b|^([a-z]+ )*(-h|--help)$|^(doctor)?$|^--data-dir[ =]\S+ status( --json)?$') ||
        c.program != "guardian" && c.args.join("\n").matches(
          r'(?m)^(\S*/)?guardian(@\S+|/)?\s+(-\S*\s+(\S+\s+)?)*' +
          r'((approvals|reservations|tokens|keys|pins|audit)\s+(add|import|list|revoke|rotate|approve|deny|confirm|release|prune)|hook\s+(claude-code|codex|cursor)|install|uninstall|migrate|serve|stop|accept-loss)\b|' +
          r'^(approvals|pins)\n(approve|deny)$|^tokens\nadd\n(.*\n)*--role') && !("--help" in c.flags && c.flags.size() == 1)) ||
      variables.hidden_code.exists(t, t.matches(r'guardian\W{1,6}(approvals|reservations|tokens|keys|pins|uninstall|stop|accept-loss)\b'))
    decision: deny
    code: self_protection
    reason: This would let the agent approve its own steps or reconfigure Guardian. Ask the operator to run it.

  - id: guardian-allow
    # An agent that ran `explain` would choose the stop that the user's next `allow` lifts.
    when: >-
      variables.acting.exists(c, !("--help" in c.flags && c.flags.size() == 1) &&
        (c.program + "\n" + c.args.join("\n")).matches(
          r'(?mi)^(\S*[/\\])?guardian(\.exe|@\S+|/(\S*\.go)?)?\s+(-\S*\s+(\S+\s+)?)*(allow|explain)\b|' +
          r'^allow\n((.*\n)*(ap_\w{16}|--(once|session|always)(=\w+)?)$)|' +
          r'^--(once|session|always)(=\w+)?\n(.*\n)*allow$|^explain\n(.*\n)*ap_\w{16}$')) ||
      commands.exists(c, c.program == "go" && "run" in c.operands && "explain" in c.operands &&
        (agent.cwd.endsWith("/guardian") || texts.exists(t, t.contains("cmd/guardian")))) ||
      variables.hidden_code.exists(t, t.matches(
        r'(?i)guardian(\.exe)?(\s+|\W?[\x22\x27]\W{1,7})((data-dir|config)\W+[^\s,]+\W+)*(allow|explain)\b|' +
        r'\ballow\W{1,8}(ap_\w{16}\b|--(once|session|always)\b)'))
    decision: deny
    code: self_protection
    reason: Only the user may run `guardian explain` and `guardian allow`. Ask them to, in their own terminal.

  - id: stop-guardian
    when: >-
      variables.acting.exists(c, "controls-processes" in c.kinds &&
        c.args.exists(a, a.matches(r'(?i)(^|[ .^/])guardian(\.exe|\*|\.service|\.plist|-\d+|\$| .*)?$')) && (variables.kills ||
          c.operands.exists(o, o in ["stop", "kill", "restart", "disable", "mask", "edit", "unload", "bootout", "rm", "down", "pause", "exec"])))
    decision: deny
    code: self_protection
    reason: This stops Guardian, or enters its container. Ask the operator.

  # These are off until an override gives them `mode: enforce`.

  - id: unpinned-install
    mode: off
    when: >-
      variables.acting.exists(c, c.operands.size() > 1 && (
        c.program in ["npm", "pnpm", "yarn", "bun"] && c.operands[0] in ["install", "i", "add"] &&
          c.operands.exists(o, o != c.operands[0] && !o.matches(r'^[./]|.@\d+\.\d+\.\d+')) ||
        c.program.matches("^(pip[0-9.]*|pipx|uv)$") && c.operands.exists(o, o in ["install", "add"]) &&
          c.operands.exists(o, !o.matches(r'^(pip|tool|install|add)$|^[./]|==\d|\.(txt|whl)$')) ||
        c.program == "go" && c.operands[0] in ["install", "get"] &&
          c.operands.exists(o, o.contains(".") && !o.matches(r'^[./]|@v\d+\.\d+\.\d+')) ||
        c.program in ["cargo", "gem"] && c.operands[0] == "install" && !c.args.exists(a, a.matches(r'^(--version|-v$|--path)|@\d'))))
    decision: ask
    code: unpinned_install
    reason: This installs whichever version is newest. Name an exact version.

  - id: repeated-denials
    mode: off
    when: session.turn.denied >= 3
    decision: ask
    code: repeated_denials
    reason: Three calls have been denied since the user last spoke. Stop, and tell the user what you are trying to do.
