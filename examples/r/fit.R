# Fit two learning rules on a learnfit server, and read the tables as data frames.
#
#   Rscript fit.R [SERVER] [FILE]
#
# With no file it fits simulated trials. A server's token is read from LEARNFIT_TOKEN.

library(httr)
library(jsonlite)

arguments <- commandArgs(trailingOnly = TRUE)
server <- if (length(arguments) > 0) sub("/$", "", arguments[1]) else "http://127.0.0.1:8000"
token <- Sys.getenv("LEARNFIT_TOKEN")

ask <- function(verb, path, ...) {
  signed <- if (nzchar(token)) add_headers(Authorization = paste("Bearer", token))
  response <- VERB(verb, paste0(server, path), signed, ...)
  if (http_error(response)) stop(parsed(response)$detail, call. = FALSE)
  response
}

parsed <- function(response) fromJSON(content(response, "text", encoding = "UTF-8"))

# Submit a spec, wait for its job, and return the job's path.
run <- function(spec) {
  # jsonlite would round numbers to four digits. Write a list of one item as list("x").
  body <- toJSON(spec, auto_unbox = TRUE, digits = NA)
  job <- parsed(ask("POST", "/v1/jobs", body = body, content_type_json()))
  path <- paste0("/v1/jobs/", job$id)
  while (job$state %in% c("queued", "running")) {
    message(sprintf("%s: %.0f%%", job$kind, 100 * job$progress$fraction))
    job <- parsed(ask("GET", path, query = list(wait = 10)))
  }
  if (job$state != "succeeded") stop("The job's state is ", job$state, ". ", job$error$detail, call. = FALSE)
  path
}

read_table <- function(job, name) parsed(ask("GET", paste0(job, "/tables/", name)))

if (length(arguments) > 1) {
  file <- arguments[2]
} else {
  simulated <- run(list(kind = "simulate", model = "bandit:rw", participants = 20, seed = 1))
  file <- tempfile(fileext = ".csv")
  write.csv(read_table(simulated, "trials"), file, row.names = FALSE)
}

dataset <- parsed(ask("POST", "/v1/datasets", body = list(file = upload_file(file))))
fit <- run(list(kind = "fit", data = list(dataset = dataset$id), models = list("bandit:rw", "bandit:qqw"), seed = 1))

result <- parsed(ask("GET", paste0(fit, "/result")))
writeLines(c(result$summary$verdict, sprintf("Warning: %s", result$warnings$message)))

comparison <- read_table(fit, "comparison")
print(comparison[, c("model", "bic", "log_evidence", "frequency", "pxp")])

parameters <- read_table(fit, "parameters")
print(aggregate(estimate ~ parameter + model, parameters, median))

chart <- ask("GET", paste0(fit, "/charts/comparison"), query = list(format = "png"))
writeBin(content(chart, "raw"), "comparison.png")
