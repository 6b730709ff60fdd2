# The same 30 rules as policy.yaml.
package acs

default decision := {"decision": "allow"}

decision := {"decision": "deny", "rules": fired} if count(fired) > 0

call := input.params.payload

who := input.params.metadata

fired contains "pattern-0" if { regex.match(`\bshred\s+-[a-z]*u`, call.raw_command) }
fired contains "pattern-1" if { regex.match(`(nc|ncat|socat)\s.*\s-e\s`, call.raw_command) }
fired contains "pattern-2" if { regex.match(`git\s+reset\s+--hard`, call.raw_command) }
fired contains "pattern-3" if { regex.match(`chown\s+-R\s+\S+\s+/`, call.raw_command) }
fired contains "pattern-4" if { regex.match(`>\s*/dev/sd[a-z]`, call.raw_command) }
fired contains "pattern-5" if { regex.match(`\bwipefs\s+-[a-z]*a`, call.raw_command) }
fired contains "pattern-6" if { regex.match(`(?i)truncate\s+table`, call.raw_command) }
fired contains "pattern-7" if { regex.match(`glpat-[\w-]{20}`, call.raw_command) }
fired contains "pattern-8" if { regex.match(`helm\s+uninstall\s`, call.raw_command) }
fired contains "pattern-9" if { regex.match(`docker\s+system\s+prune`, call.raw_command) }
fired contains "word-0" if { contains(call.raw_command, ".gnupg/") }
fired contains "word-1" if { contains(call.raw_command, ".kube/config") }
fired contains "word-2" if { contains(call.raw_command, "/etc/sudoers") }
fired contains "word-3" if { contains(call.raw_command, "--privileged") }
fired contains "word-4" if { contains(call.raw_command, "crontab -r") }
fired contains "word-5" if { contains(call.raw_command, "cargo publish") }
fired contains "path-0" if { call.tool.name == "Write"; startswith(call.arguments.path.value, "/boot/") }
fired contains "path-1" if { call.tool.name == "Edit"; startswith(call.arguments.path.value, "/boot/") }
fired contains "path-2" if { call.tool.name == "Read"; startswith(call.arguments.path.value, "/sys/") }
fired contains "path-3" if { call.tool.name == "Write"; startswith(call.arguments.path.value, "/opt/") }
fired contains "path-4" if { call.tool.name == "Edit"; startswith(call.arguments.path.value, "/opt/") }
fired contains "path-5" if { call.tool.name == "Read"; startswith(call.arguments.path.value, "/run/secrets/") }
fired contains "path-6" if { call.tool.name == "Copy"; startswith(call.arguments.path.value, "/etc/") }
fired contains "path-7" if { call.tool.name == "Remove"; startswith(call.arguments.path.value, "/home/") }
fired contains "text-0" if { some arg in call.arguments; is_string(arg.value); contains(arg.value, "BEGIN OPENSSH") }
fired contains "text-1" if { some arg in call.arguments; is_string(arg.value); contains(arg.value, "hf_") }
fired contains "text-2" if { some arg in call.arguments; is_string(arg.value); contains(arg.value, "sk_live_") }
fired contains "guests" if { who.environment == "staging"; "guest" in who.user_context.roles }
fired contains "abilities" if { call.capability in ["email.send", "database.write"] }
fired contains "patience" if { call.arguments.seconds.value > 900 }
