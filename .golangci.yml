version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - misspell
    - modernize
    - nolintlint
    - revive
    - rowserrcheck
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign
  settings:
    depguard:
      rules:
        # Imports run from cmd to internal to pkg. The exceptions are leaves that
        # should not become public.
        pkg:
          list-mode: lax
          files: ["**/pkg/**", "!$test"]
          deny:
            - pkg: github.com/guardian/guardian/internal
              desc: pkg must not depend on the server
          allow:
            - github.com/guardian/guardian/internal/text/bom
            - github.com/guardian/guardian/internal/text/canon
            - github.com/guardian/guardian/internal/text/rawjson
            - github.com/guardian/guardian/internal/redact/secret
            - github.com/guardian/guardian/internal/text/yamlfile
    errcheck:
      exclude-functions:
        - (*database/sql.Tx).Rollback
  exclusions:
    presets:
      - std-error-handling

formatters:
  enable:
    - gofmt
