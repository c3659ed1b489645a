version: "2"

run:
  tests: true
  allow-parallel-runners: true

linters:
  default: standard
  enable:
    - bodyclose
    - containedctx
    - copyloopvar
    - durationcheck
    - errname
    - errorlint
    - exhaustive
    - gocognit
    - gocritic
    - gosec
    - intrange
    - lll
    - misspell
    - modernize
    - nilerr
    - noctx
    - nolintlint
    - predeclared
    - revive
    - rowserrcheck
    - sqlclosecheck
    - testifylint
    - thelper
    - unconvert
    - unparam
    - usetesting
    - wastedassign
  settings:
    exhaustive:
      default-signifies-exhaustive: true
    gocognit:
      min-complexity: 30
    gosec:
      excludes:
        - G115 # integer conversions: encoders make them on purpose, after range checks
        - G404 # math/rand is for jitter and tests; secrets come from keys.NewToken
    lll:
      line-length: 130
    nolintlint:
      require-explanation: true
      require-specific: true
    testifylint:
      disable:
        - float-compare # scores must be exactly equal
        - require-error # it asks for require inside sync.WaitGroup.Go, where FailNow is not allowed
    thelper:
      # The bodies that redistest runs are tests, not helpers.
      test:
        begin: false
      benchmark:
        begin: false
  exclusions:
    presets:
      - std-error-handling
    rules:
      - path: (_test\.go|^internal/test/)
        linters: [gosec]
        text: "G101|G120|G204|G304|G70" # tests make up passwords, and choose the requests, programs and files that they use

formatters:
  enable:
    - gofmt
    - goimports
  settings:
    goimports:
      local-prefixes:
        - github.com/redrally/redrally

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
