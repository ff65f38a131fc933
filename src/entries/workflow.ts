export { hawserLog1, hawserRun1 } from "../pipelines/temporal/workflow.js";
