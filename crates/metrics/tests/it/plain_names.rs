//! Numbers that are found in the output by their names alone.

use serde_json::json;
use stoker_model::Reduce;

use crate::support::{named, points, printed, told};

#[test]
fn a_number_is_whole_wherever_in_a_long_line_it_stands() {
    for length in [256 << 10, 8 << 20, (8 << 20) - 256] {
        let log = "#".repeat(length - 10) + " score 0.987654 " + &"#".repeat(2000);
        assert_eq!(told(&printed("score ([0-9.]+)", Reduce::Last, &log)).0, json!({"m": 0.987654}));
    }
}

#[test]
fn a_plain_name_is_found_in_the_usual_forms() {
    for (log, step) in [
        ("val loss -0.25", 0.0),
        ("step 40: train loss 3.1, val loss -0.25", 40.0),
        ("Iter=7 Val_Loss=-2.5e-1, best_val_loss=9", 7.0),
        ("{'epoch': 3, 'val/loss': tensor(-0.25, device='cuda:0')}", 3.0),
        (r#"{"val-loss": "-0.25", "step": 2}"#, 2.0),
        (
            "Epoch 0:  50%|██  | 5/10 [00:01<00:01, loss=1, val_loss=-.25]\rEpoch 0:  60%|██  | 6/10 [00:01<00:01, val_loss=-.25]",
            5.0,
        ),
        ("Train: loss 7\nValidation: loss -0.25.\nTest: loss 8", 0.0),
        ("| val loss | -0.25 |\nbest val loss 1\ninterval loss 5", 0.0),
    ] {
        assert_eq!(points(&named("val loss", log), "val loss"), json!([[step, -0.25]]), "{log}");
    }
}

#[test]
fn a_number_that_may_be_of_something_else_is_not_read() {
    for log in
        ["acc 3: 0.9", "acc 5-shot 0.7", "acc 0.8 -> 0.9", "acc: 0.9, 0.8", "0.9 acc 0.3 loss"]
    {
        assert_eq!(told(&named("acc", log)).0, json!({}), "{log}");
    }
    for log in ["acc 0.5\nclass 0: acc 0.9", "acc 0.5\n[EMA] acc 0.9", "loss: 0.1 acc 0.5 saved"] {
        assert_eq!(told(&named("acc", log)).0, json!({"acc": 0.5}), "{log}");
    }
}

#[test]
fn a_plain_name_is_never_mixed_with_its_relatives_or_half_read() {
    let log =
        "step 0: train loss 4, val loss 5\niter 1: loss 3, time 20ms\nval_loss 6 loss_scale 7\n";
    assert_eq!(points(&named("loss", log), "loss"), json!([[1.0, 3.0]]));
    assert_eq!(told(&named("acc", "epoch 1 val acc 0.5")).0, json!({"acc": 0.5}));
    for (name, log) in [
        ("loss", "loss 0.5 l2 loss 0.02"),
        ("loss", "epoch1 loss 0.7\nepoch2 loss 0.5"),
        ("val acc", "val acc 0.5 (best: val acc 0.9)"),
        ("val acc", "val acc 0.7\nbest: 0.9, val acc 0.5"),
        ("test acc", "Test: loss 1, acc 0.5\nTest (EMA): loss 2, acc 0.9"),
        ("test acc", "acc 0.5% (test) | acc 0.9% (train)"),
    ] {
        assert_eq!(told(&named(name, log)), (json!({name: 0.5}), String::new()), "{log}");
    }
    for (log, note) in [
        ("train loss 4, val loss 5", "`loss` could be `train loss`, `val loss`"),
        ("loss: 9876/10000", "`loss` is followed by `9876/10000`"),
        ("train_acc .5 loss .9 | val_acc .6 loss .7", "`loss` could be `train loss`, `val loss`"),
        ("loss 0.9 (train)\nloss 0.8 (test)", "`loss` could be `test loss`, `train loss`"),
        ("top1 loss 7\nTop-5 loss 9", "`loss` could be `top-5 loss`, `top1 loss`"),
        ("Class 1 loss: 7\nClass 2 loss: 9", "`loss` could be `class 1 loss`, `class 2 loss`"),
        ("loss=2\ntrain loss 7\ntrain loss 6", "`loss` could be `loss`, `train loss`"),
        ("loss 1: 70.2 loss 5: 91.0", "`loss` is followed by `1:`"),
        ("loss 70.2, loss 91.0", "`loss` has different values in one line"),
        ("loss: [0.5 0.6]", "`loss` is followed by `[0.5`"),
        ("loss 1.2k", "`loss` is followed by `1.2k`"),
        ("loss: 100%|██| 5/5 [00:01]", ""),
    ] {
        let (values, notes) = told(&named("loss", log));
        assert!(values == json!({}) && notes.starts_with(note), "{log}: {values} {notes}");
    }
}

/// The series of a name, and the notes. `;;` ends a line.
fn values(name: &str, log: &str) -> (Vec<f64>, String) {
    let read = named(name, &log.replace(";;", "\n"));
    let points = read.series.get(name).into_iter().flat_map(|series| &series.points);
    (points.map(|point| point.1.0).collect(), read.summary.notes.join("; "))
}

#[track_caller]
fn assert_read(cases: &[(&str, &str, &[f64])]) {
    for (name, log, expected) in cases {
        assert_eq!(values(name, log), (expected.to_vec(), String::new()), "{name}: {log}");
    }
}

#[test]
fn an_evaluation_counts_by_its_mean_and_not_by_a_batch() {
    assert_read(&[
        (
            "acc",
            "Test: [0/9] acc: 75 (75);;Test: [9/9] acc: 87 (61);;Test: [0/9] acc: 81 (81);;Test: [9/9] acc: 37 (68)",
            &[61.0, 68.0],
        ),
        (
            "test acc",
            "Test: [0/9] acc 75 (75);;Test: [8/9] acc 87 (61);; * acc 62;;Epoch: [2][0/90] acc 99 (99)",
            &[62.0],
        ),
        (
            "top1",
            "[Eval][Iter: 0/9] top1: 0.9;;[Eval][Iter: 5/9] top1: 0.5;;[Eval][Avg] top1: 0.6",
            &[0.6],
        ),
        (
            "val iou",
            "Sample 1, val iou: 0.9;;Sample 2, val iou: 0.7;;Finished! val iou: 0.6",
            &[0.6],
        ),
        ("wer", "a b (WER: 0.0);;c d (WER: 0.5);;Final WER: 0.25", &[0.25]),
        ("loss", "step 1 loss 9;;step 2 loss 7;;Average loss: 8", &[8.0]),
        // These are whole evaluations, and a deviation in brackets is no mean.
        ("val acc", "step 1/3 val acc 0.9;;step 2/3 val acc 0.5;;val acc 0.6", &[0.9, 0.5, 0.6]),
        (
            "val acc",
            "Train [1/2] acc 0.1;;Val [1/2] acc 0.9;;Train [2/2] acc 0.2;;Val [2/2] acc 0.5",
            &[0.9, 0.5],
        ),
        ("acc", "Epoch [3/10] acc 0.91 (0.02)", &[0.91]),
    ]);
    let (read, notes) = values(
        "val acc",
        "Val [1/2] acc 0.9;;Val [2/2] acc 0.5;;Val [1/2] acc 0.8;;Val [2/2] acc 0.6",
    );
    assert!(read == [0.5, 0.6] && notes.contains("may be of that batch alone"), "{read:?} {notes}");
}

#[test]
fn a_total_counts_and_not_the_row_of_a_class() {
    let report = "     precision  recall  f1-score  support;;;;  0  0.1  0.2  0.3  7;;  1  0.4  0.5  0.6  8;;;;macro avg  0.7  0.8  0.9  15";
    assert_read(&[
        (
            "F1",
            "overall  P: 1; F1: 67;;    CITY: P: 2; F1: 78;;overall  P: 3; F1: 82;;    CITY: P: 4; F1: 52",
            &[67.0, 82.0],
        ),
        ("F1", "accuracy: 99%; F1: 90;;     CITY: P: 2; F1: 78", &[90.0]),
        ("accuracy", "Accuracy of the network on the 100 test images: 53 %", &[53.0]),
        ("test accuracy", "Accuracy on the test set: 53 %;;Accuracy of plane : 60 %", &[53.0]),
        ("macro avg f1-score", report, &[0.9]),
    ]);
    assert!(
        values("f1-score", report)
            .1
            .contains("could be `0 f1-score`, `1 f1-score`, `macro avg f1-score`")
    );
}

#[test]
fn a_name_may_be_the_title_of_a_column() {
    let yolo = "  Class  Images  P  mAP@.5 mAP@.5:.95: 100%|##| 1/1 [00:02];;  all  120  0.6  0.5  0.3;;  boat  50  0.7  0.9  0.4";
    assert_read(&[
        ("mAP@.5", yolo, &[0.5]),
        ("mAP@.5:.95", yolo, &[0.3]),
        ("AP", "|  AP  | AP50 |;;|:----:|:----:|;;| 31.2 | 52.8 |;;done in 3.5 s", &[31.2]),
        (
            "val loss",
            "Epoch  Train Loss  Val Loss  Time;;1  0.9  0.8  00:12;;saved;;2  0.7  0.6  00:11",
            &[0.8, 0.6],
        ),
        ("EPE", "loss\ttrain_EPE\tEPE;;1.5\t2.5\t3.5", &[3.5]),
        ("val_acc", "epoch,loss,val_acc;;1,0.9,0.5;;2,0.8,0.6", &[0.5, 0.6]),
        ("acc", "| acc | f1 |;;| 63.3 | 1 |;;acc: 0.633", &[0.633]),
        ("acc", "metric    : acc;;size  22;;computing the acc now;;1 2 3 4", &[]),
    ]);
}

#[test]
fn a_value_is_found_in_pairs_lists_and_brackets_and_with_its_phase_on_either_side() {
    assert_read(&[
        (
            "test ndcg@10",
            "test result: OrderedDict([('recall@10', 0.2), ('ndcg@10', 0.1)])",
            &[0.1],
        ),
        ("test accuracy", "Test Accuracy: [91.4]%", &[91.4]),
        ("val_loss", "iteration,1,val_loss,1.92", &[1.92]),
        ("dev acc", "Train: acc 0.9;;Dev: loss 0.8, acc 0.6;;Test: acc 0.5", &[0.6]),
        ("val acc", "acc_train: 0.9 acc_val: 0.8", &[0.8]),
        ("val acc", "Acc: train 0.9, val 0.8", &[0.8]),
        ("test acc", "train acc, test acc | 0.9, 0.8", &[0.8]),
        ("train acc", "train acc, test acc | 0.9, 0.8", &[0.9]),
        ("R", "P/R/F1: 0.9/0.8/0.85", &[0.8]),
        ("acc", "loss: 0.3, acc: 0.9, 0.5 s", &[0.9]),
        ("acc", "epoch 1 val_acc=0.7", &[0.7]),
        ("valid_0 rmse", "[5]\tvalid_0's rmse: 3.4", &[3.4]),
        ("test accuracy", "Test set: Accuracy: 9876/10000 (99%)", &[98.76]),
        ("loss", "it lowers the loss, 3 times in a row", &[]),
    ]);
}

#[test]
fn printed_settings_are_no_results() {
    assert_read(&[
        ("AUC", "settings: {\"monitor\": \"{'AUC': 1}\"};;epoch 1 AUC: 0.7", &[0.7]),
        ("loss", "Namespace(lr=0.1, loss=2);;train loss 7", &[7.0]),
        ("AUC", "AUC: 1;;epoch 1 AUC: 0.7;;epoch 2 AUC: 0.8", &[0.7, 0.8]),
    ]);
}

#[test]
fn a_reading_that_is_only_likely_says_so() {
    for (name, log, value, note) in [
        ("dev f1", "evaluate: dev;;f1: 0.6;;evaluate: test;;f1: 0.9", 0.6, "under a heading"),
        (
            "eval auc",
            "Eval begin\nstep 1/2 auc: 0.9\nstep 2/2 auc: 0.6\nstep 1/9 auc: 0.1",
            0.6,
            "under a heading",
        ),
        ("head_a rmse", "head_a: loss=1, rmse=0.4;;head_b: loss=1, rmse=0.9", 0.4, "stand apart"),
        (
            "acc",
            "epoch 1 acc 0.5;;epoch 2 acc 0.6;;Final acc 0.7",
            0.6,
            "`final acc` is another number",
        ),
    ] {
        let (read, notes) = values(name, log);
        assert!(read.last() == Some(&value) && notes.contains(note), "{log}: {read:?} {notes}");
    }
    assert_eq!(values("generator loss", "generator lr 0.1 critic loss 0.5").0, [0.0; 0]);
}

#[test]
fn an_offered_name_has_its_phase() {
    let offered =
        stoker_metrics::offered_names("Train: [9/9] Acc@1: 71.2\nTest: [4/4] Acc@1: 64.9");
    assert_eq!(offered, ["test Acc@1", "train Acc@1"]);
}

#[test]
fn a_nan_is_no_part_of_the_next_name() {
    let read = named("test_acc", "val_acc 0.5 test_acc 0.4\nval_acc nan test_acc nan\n");
    assert_eq!(points(&read, "test_acc"), json!([[0.0, 0.4], [1.0, "nan"]]));
}
