export { hawserLog1, hawserRun1, hawserRun2, hawserRun3 } from "../pipelines/temporal/workflow.js";
