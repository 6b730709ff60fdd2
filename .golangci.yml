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
        # Imports run down the layers of docs/architecture.md. Each rule keeps one layer
        # out of all that lie below it.
        # Only cmd starts a server.
        server:
          files: ["**/internal/**", "!**/internal/server/**", "!$test"]
          deny:
            - pkg: github.com/guardian/guardian/internal/server
        # Only the server wires up a door.
        doors:
          files: ["**/internal/**", "!**/internal/{server,door}/**", "!$test"]
          deny:
            - pkg: github.com/guardian/guardian/internal/door
        # The core knows nothing of what calls it.
        guardian:
          files: ["**/internal/{operator,effect,decide,session,store,admission,authn,redact,text}/**", "!$test"]
          deny:
            - pkg: github.com/guardian/guardian/internal/guardian
            - pkg: github.com/guardian/guardian/internal/simulate
        # Deciding a step needs no operator.
        operator:
          files: ["**/internal/{decide,session,store,admission,authn,redact,observe,text}/**", "!$test"]
          deny:
            - pkg: github.com/guardian/guardian/internal/operator
            - pkg: github.com/guardian/guardian/internal/effect
        # A session does not know what its state means.
        decide:
          files: ["**/internal/{session,store,admission,authn,redact,text}/**", "!$test"]
          deny:
            - pkg: github.com/guardian/guardian/internal/decide
        # A concern sees the step and its own state, never the whole state.
        pipeline:
          files: ["**/internal/decide/*/**", "!$test"]
          deny:
            - pkg: github.com/guardian/guardian/internal/decide$
        # The store and the leaves commit no record themselves.
        session:
          files: ["**/internal/{store,admission,redact,observe,text}/**", "!$test"]
          deny:
            - pkg: github.com/guardian/guardian/internal/session
        # These leaves have no storage.
        store:
          files: ["**/internal/{admission,redact,text}/**", "!$test"]
          deny:
            - pkg: github.com/guardian/guardian/internal/store
        # Only tests use the test kit.
        testkit:
          files: ["$all", "!**/internal/testkit/**", "!$test"]
          deny:
            - pkg: github.com/guardian/guardian/internal/testkit
        # The exceptions for pkg are leaves that should not become public.
        pkg:
          list-mode: lax
          files: ["**/pkg/**", "!$test"]
          deny:
            - pkg: github.com/guardian/guardian/internal
              desc: pkg must not depend on the server
          allow:
            - github.com/guardian/guardian/internal/text/bom
            - github.com/guardian/guardian/internal/text/canon
            - github.com/guardian/guardian/internal/text/inert
            - github.com/guardian/guardian/internal/text/wholefile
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
