# The frame around every call from Python.

# Source the scripts into an environment of their own. Its parent is the stats namespace, so nothing
# that a user has defined or attached can mask a function that they use.
load_scripts <- function(paths) {
  scripts <- new.env(parent = asNamespace("stats"))
  for (path in paths) sys.source(path, scripts, keep.source = FALSE)
  scripts
}

# Call a function by name. Warnings and an error come back as values, since rpy2 would lose them.
guarded_call <- function(name, arguments) {
  warnings <- character()
  note <- function(condition) {
    warnings <<- c(warnings, conditionMessage(condition))
    tryInvokeRestart("muffleWarning")
  }
  # Passing names keeps the data out of the call, which R would deparse for a message.
  call <- as.call(c(as.name(name), sapply(names(arguments), as.name)))
  frame <- list2env(arguments, parent = environment(guarded_call))
  outcome <- tryCatch(
    list(value = withCallingHandlers(suppressMessages(eval(call, frame)), warning = note)),
    packageNotFoundError = function(condition) list(missing_package = condition$package),
    refusal = function(condition) list(refusal = conditionMessage(condition)),
    error = function(condition) list(error = conditionMessage(condition)),
    interrupt = function(condition) list(interrupted = TRUE)
  )
  c(outcome, list(warnings = as.list(unique(warnings))))
}

# Stop over something that the user can mend; Python raises it as an InputError.
refuse <- function(...) stop(errorCondition(paste0(...), class = "refusal"))

version_of <- function(package) {
  if (package == "R") as.character(getRversion()) else unname(getNamespaceVersion(loadNamespace(package)))
}
