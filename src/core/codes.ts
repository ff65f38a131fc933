// The codes of errors and of warnings. docs/reference/errors.md explains each one.

/** The stable codes of a `HawserError`. Later releases may add more. */
export type ErrorCode =
  | "INVALID_OPTION"
  | "COMMAND_NOT_FOUND"
  | "CWD_NOT_FOUND"
  | "SPAWN_FAILED"
  | "KEEPER_UNAVAILABLE"
  | "SANDBOX_UNAVAILABLE"
  | "CHECKPOINT_FAILED"
  | "CHECKPOINT_NOT_FOUND"
  | "UNDO_CONFLICT"
  | "SPILL_FAILED"
  | "STDIN_FAILED"
  | "OUTPUT_LOST"
  | "OBSERVER_TIMEOUT"
  | "CLEANUP_FAILED"
  | "ABORTED"
  | "INPUT_CLOSED"
  | "INPUT_TIMEOUT"
  | "INPUT_TOO_LONG"
  | "NO_TERMINAL"
  | "SIGNAL_FAILED"
  | "SHELL_CLOSED"
  | "JOB_NOT_FOUND"
  | "CALL_REFUSED"
  | "HOST_UNAVAILABLE"
  | "HOST_LOST"
  | "UNSUPPORTED_PLATFORM"
  | "SUPERVISOR_UNAVAILABLE"
  | "SUPERVISOR_LOST"
  | "CLIENT_FROZEN"
  | "LEDGER_FAILED"
  | "CONNECTION_FAILED"
  | "CONNECTION_LOST"
  | "LOGIN_FAILED"
  | "QUERY_FAILED"
  | "QUERY_TIMEOUT"
  | "READ_ONLY"
  | "STATE_LOST"
  | "TRANSACTION_ROLLED_BACK"
  | "QUEUE_TIMEOUT"
  | "ENGINE_EXITED"
  | "ENGINE_MISSING"
  | "DATABASE_NOT_FOUND"
  | "DATABASE_LOCKED"
  | "TOO_LARGE"
  | "DATABASE_CLOSED"
  | "AGENT_FAILED"
  | "GIT_FAILED"
  | "SETUP_FAILED"
  | "TOO_MANY_KEPT"
  | "ATTEMPT_NOT_FOUND"
  | "ATTEMPT_BUSY"
  | "ATTEMPT_ENDED"
  | "WOULD_LOSE_WORK"
  | "RECORD_INVALID"
  | "CHECKOUT_TRANSIENT"
  | "CHECKOUT_PERMANENT"
  | "WORKSPACE_LOST"
  | "WORKER_LOST"
  | "SNAPSHOT_FAILED"
  | "STEP_STOPPED"
  | "MACHINE_FAULT"
  | "RUN_TERMINATED"
  | "FILES_NOT_RESTORED"
  | "COMMAND_FAILED"
  | "STEP_TIMEOUT"
  | "LIMIT_EXCEEDED"
  | "INSTALL_FAILED"
  | "MERGE_CONFLICT"
  | "NO_WORKER"
  | "ENGINE_UNAVAILABLE"
  | "RUN_EXISTS"
  | "RUN_NOT_FOUND"
  | "RUN_BUSY";

/** A place in the text of a SQL script. */
export interface SqlPosition {
  /** The number of the character in the whole text, counted from 1. */
  character: number;
  /** The number of the line, counted from 1. */
  line: number;
  /** The number of the character in its line, counted from 1. */
  column: number;
}

/** A problem that did not make the work fail. */
export interface Warning {
  /** The stable name of the problem. Later releases may add codes. */
  code:
    | "KEEPER_UNAVAILABLE"
    | "KEEPER_LOST"
    | "LAUNCHER_LOST"
    | "CLEANUP_UNCONFIRMED"
    | "LEFTOVERS_UNLISTED"
    | "HAND_OVER_UNRECORDED"
    | "STATE_NOT_CAPTURED"
    | "PROFILE_FAILED"
    | "CLEANUP_FAILED"
    | "OBSERVER_ABANDONED"
    | "OBSERVER_FAILED_LATE"
    | "LEDGER_FAILED"
    | "LOG_FAILED"
    | "RESULTS_DROPPED"
    | "DATABASE_CREATED"
    | "ESTIMATE_FAILED"
    | "TYPE_WIDENED"
    | "COLUMN_RENAMED"
    | "LINE_SKIPPED"
    | "NEW_SESSION"
    | "TOKEN_LEAKED"
    | "OUTPUT_MISSING"
    | "FILES_NOT_RESTORED"
    | "SNAPSHOT_FAILED"
    | "SNAPSHOTS_LOCAL"
    | "TEXT_OVERWRITTEN"
    | "TEXT_NOT_UTF8"
    | "INPUT_NOT_READ"
    | "PORT_NOT_OWNED"
    | "ECHO_SKIPPED"
    | "INPUT_WAIT_UNKNOWN"
    | "PROTECTED_FILE_MADE"
    | "DENIALS_UNLISTED"
    | "CHECKPOINT_FAILED"
    | "NOT_RESTORABLE"
    | "HEAD_MOVED"
    | "CHANGES_UNCERTAIN"
    | "PROCESS_HIDDEN"
    | "SERVER_NOTICE"
    | "SERVER_WARNING"
    | "NOTICES_OMITTED"
    | "TRANSACTION_ROLLED_BACK"
    | "TRANSACTION_ENDED"
    | "SETTING_WITHOUT_EFFECT"
    | "DISK_FULL"
    | "SPARSE_CHECKOUT"
    | "WORKSPACE_MOVED"
    | "WORK_NOT_SAVED"
    | "WORK_LEFT_OUT"
    | "MEANING_CHANGED"
    | "ROWS_SKIPPED"
    | "FILE_MISREAD"
    | "FILE_REPLACED"
    | "SANDBOX_REFUSED"
    | "HOOK_FAILED"
    | "SUBMODULE_MISSING"
    | "FILTER_FAILED"
    | "SHARED_STATE_SAVED"
    | "SHARED_STATE_CHANGED"
    | "UNSUPERVISED";
  /** What happened, in words for a person. It may change between releases. */
  message: string;
  /** The SQL server's own word for the level of its notice or warning, such as `NOTICE`. */
  severity?: string;
  /** The SQL server's name for the cause, such as an SQLSTATE. */
  serverCode?: string;
  /** The function or procedure that the SQL server was running. */
  context?: string;
  /** The place in your SQL that the server points to. */
  position?: SqlPosition;
}
